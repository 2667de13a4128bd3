#include "catalog/move/move.h"

#include <algorithm>
#include <filesystem>

#include "catalog/migrations.h"
#include "catalog/move/copy_rows.h"
#include "catalog/postgres/postgres_backend.h"
#include "catalog/schema.h"
#include "catalog/sqlite/file_locks.h"
#include "catalog/sqlite/sqlite_backend.h"
#include "catalog/writer.h"
#include "common/error.h"
#include "common/text/text.h"

namespace moulin::catalog {
namespace {

// A move is three commits. The target gets a copy that is marked as arriving, the source is marked as moved, and the
// target's mark is taken off. The second decides.

/// Of a catalog of any format version.
bool HoldsLake(Connection& catalog) {
  return !catalog.Query("SELECT 1 FROM moulin_settings WHERE name = 'warehouse'").empty();
}

void MakeWay(Connection& target, const std::string& name, const std::string& folder, const std::string& mover) {
  Reader reader(target);
  const bool ours = reader.Setting(kArrivingFrom) == ValidUtf8(folder) && reader.Setting(kMover) == mover;
  std::vector<std::string> tables = CatalogTables();
  if (!ours && HoldsLake(target))
    throw InputError("{} is not empty: it holds a lake; move this one to a new database", name);
  // Iceberg's rows last, as triggers guard them while ours are there.
  std::ranges::reverse(tables);
  for (const std::string& table : tables) {
    if (target.Query("SELECT 1" + RowsOf(table) + " LIMIT 1").empty()) continue;
    if (!ours) throw InputError("{} is not empty: it has rows in {}; move the lake to a new database", name, table);
    target.Execute("DELETE" + RowsOf(table));
  }
}

void Copy(Connection& source, Connection& target, const std::string& folder) {
  CopyRows(source, false, target);
  for (const char* table : {"moulin_events", "moulin_garbage"}) {
    target.Query(Formatted("SELECT setval(pg_get_serial_sequence('{0}', 'id'), max(id)) FROM {0}", table));
  }
  Writer writer(target);
  writer.PutSetting(kArrivingFrom, ValidUtf8(folder));
  if (writer.Setting("warehouse_in_lake_folder") == "true") {
    writer.PutSetting("warehouse_in_lake_folder", "false");
    writer.PutSetting("warehouse_left_at", "file://" + folder + "/warehouse");
  }
}

}  // namespace

std::string MoveToPostgres(const std::string& folder, const std::string& url) {
  if (!std::filesystem::exists(folder + "/catalog.db")) throw InputError("there is no lake in {}", folder);
  const auto sqlite = OpenSqlite(folder);
  const auto source = sqlite->Connect();
  Writer from(*source);
  if (!from.Setting(kMovedTo)) Migrate(*sqlite, *source);
  if (!HoldsLake(*source)) throw InputError("there is no lake in {}", folder);
  const auto postgres = OpenPostgres(url, true);
  const auto target = postgres->Connect();
  Writer to(*target);
  // Only a copy of this lake is upgraded. Another lake is about to be refused, and must stay as its program knows it.
  if (!HoldsLake(*target) || (to.Setting(kMover) && to.Setting(kMover) == from.Setting(kMover))) {
    Migrate(*postgres, *target);
  }

  // Cleanup in the new catalog could not see the read leases of the old.
  const FileDescriptor no_readers = FileLocks(folder + "/locks", kLeaseTime).ExcludeReaders();
  source->Execute("INSERT INTO moulin_settings (name, value) VALUES (?, ?) ON CONFLICT DO NOTHING",
                  {kMover, NewUuid()});
  // BeginWrite would refuse a lake that has moved.
  source->Execute("BEGIN IMMEDIATE");
  if (!from.Setting(kMovedTo)) {
    from.PutSetting(kMovedCopy, NewUuid());
    target->BeginWrite();
    MakeWay(*target, postgres->Name(), folder, *from.Setting(kMover));
    Copy(*source, *target, folder);
    target->Commit();
    from.PutSetting(kMovedTo, postgres->Name());
    // Other engines know nothing of the mark, and would go on reading old pointers.
    source->Execute("ALTER TABLE iceberg_tables RENAME TO moved_iceberg_tables");
  }
  source->Commit();

  target->BeginWrite();
  if (to.Setting(kMovedCopy) != from.Setting(kMovedCopy)) {
    throw InputError("this lake's catalog has already moved to {}", *from.Setting(kMovedTo));
  }
  target->Execute("DELETE FROM moulin_settings WHERE name = ?", {kArrivingFrom});
  target->Commit();
  return postgres->Name();
}

}  // namespace moulin::catalog
