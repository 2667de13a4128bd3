#include "catalog/backend.h"
#include "catalog/move/move.h"
#include "catalog/postgres/postgres_backend.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "common/error.h"
#include "common/text/text.h"
#include "storage/url.h"
#include "stream/replicate.h"
#include "table/admin/check.h"
#include "table/commit/transaction.h"

namespace moulin::cli {
namespace {

/// A bare name is a table of the default database if there is one, and otherwise a database.
catalog::Name ReplicatedName(const table::Lake& source, const table::Lake& target, const std::string& text) {
  catalog::Name as_table = sql::Session(source).ParseName(text);
  catalog::Name as_database = {as_table.name, ""};
  if (text.find('.') != std::string::npos && !Lower(text).starts_with("moulin.")) return as_table;
  if (stream::IsReplicated(target, as_table)) return as_table;
  if (stream::IsReplicated(target, as_database)) return as_database;
  table::Transaction transaction(source);
  const bool database = !transaction.FindTable(as_table) &&
                        transaction.GetObjects().Find(catalog::ObjectKind::kDatabase, {"", as_table.name});
  return database ? as_database : as_table;
}

bool IsSameLake(const table::Lake& source, const table::Lake& target, const std::string& location) {
  if (!catalog::IsPostgresUrl(location)) return source.Owns(storage::LocalUrl(location) + "/catalog.db");
  return source.Catalog().Snapshot()->Setting("lake_id") == target.Catalog().Snapshot()->Setting("lake_id");
}

}  // namespace

int RunCheck(const table::Lake& lake, const std::string& table) {
  lake.Catalog().GetBackend().CheckIntegrity();
  table::Transaction transaction(lake);
  std::vector<catalog::TableRecord> records = transaction.Snapshot().Tables();
  if (!table.empty()) {
    const catalog::Name name = sql::Session(lake).ParseName(table);
    // Not loaded here, as its metadata may be what is damaged.
    const auto record = transaction.Snapshot().FindTable(name);
    records = {record ? *record : transaction.GetTable(name)->record};
  }
  Output output;
  bool sound = true;
  std::set<std::string> unsound;
  for (const catalog::DamagedRow& row : transaction.Snapshot().Damage(true)) {
    const bool is_table = row.kind == "table";
    if (!table.empty() && !(is_table && table::SameName(row.object, records.front().name))) continue;
    sound = false;
    if (is_table) unsound.insert(row.object.ToString());
    Say("error: " + OnOneLine(row.ToString()));
  }
  for (const catalog::TableRecord& record : records) {
    if (!record.damage.empty()) continue;
    const table::CheckReport report = CheckTable(lake, record);
    const std::string name = OnOneLine(record.name.ToString());
    sound = sound && report.problems.empty();
    if (report.problems.empty() && !unsound.contains(record.name.ToString())) {
      output.Write(Formatted("{}: ok, {}, {}\n", name, Counted(report.rows, "row"), Counted(report.files, "file")));
    }
    output.Flush();
    for (const std::string& problem : report.problems) Say(Formatted("error: {}: {}", name, OnOneLine(problem)));
    for (const std::string& warning : report.warnings) Say(Formatted("warning: {}: {}", name, OnOneLine(warning)));
  }
  return sound ? 0 : 1;
}

int RunReplicate(const table::Lake& lake, const ReplicateOptions& options) {
  constexpr Millis kPause = 200;
  const table::OpenedLake target(options.target);
  if (IsSameLake(lake, target.Get(), options.target.location)) {
    throw InputError("--to names the source lake itself; name another");
  }
  const catalog::Name name = ReplicatedName(lake, target.Get(), options.name);
  const SignalScope signals;
  try {
    for (bool first = true; first || (options.follow && !Interrupted()); first = false) {
      if (!first) Pause(kPause);
      const std::vector<stream::Replicated> done = stream::ReplicateOnce(lake, target.Get(), name);
      for (const stream::Replicated& entry : done) {
        Say(Formatted("{}: {}; at transaction {}, lag {} ({} ms)", OnOneLine(entry.name), entry.what,
                      entry.through.value, Counted(entry.lag_transactions, "transaction"), entry.lag));
      }
      if (first && done.empty()) Say(options.name + ": up to date, lag 0 transactions (0 ms)");
    }
  } catch (const CancelledError&) {
    if (!options.follow) throw;
  }
  return 0;
}

int RunMoveCatalog(const std::string& lake, const std::string& target) {
  if (catalog::IsPostgresUrl(lake) || !catalog::IsPostgresUrl(target)) {
    throw InputError("move-catalog takes a folder as --lake, and a postgresql:// URL as --to");
  }
  const std::string moved = catalog::MoveToPostgres(storage::LocalPath(storage::LocalUrl(lake)), target);
  Say(Formatted("the catalog is now in {}; give that as --lake. The tables' files stay where they are", moved));
  return 0;
}

}  // namespace moulin::cli
