#include "catalog/migrations.h"
#include "catalog/rows.h"
#include "catalog/schema.h"
#include "common/format.h"
#include "common/text/text.h"

namespace moulin::catalog {
namespace {

/// Some tables have no key to update a row by, so all rows are set aside and inserted again.
void AddChecksums(Connection& connection, Dialect dialect, const RowLayout& layout) {
  constexpr int64_t kRowsAtOnce = 50;
  const std::string aside = layout.table + "_of_version_6";
  const std::string columns = Join(layout.columns, ", ");
  connection.Execute(
      Formatted("CREATE TABLE {} AS SELECT row_number() OVER () AS number, {} FROM {}", aside, columns, layout.table));
  connection.Execute(Formatted("CREATE INDEX {0}_in_order ON {0} (number)", aside));
  connection.Execute("DELETE FROM " + layout.table);
  connection.Execute(
      InDialect("ALTER TABLE " + layout.table + " ADD COLUMN checksum $INT NOT NULL DEFAULT 0", dialect));
  const std::string next =
      Formatted("SELECT {} FROM {} WHERE number > ? AND number <= ? ORDER BY number", columns, aside);
  const std::string tuple = "(" + Join(std::vector<std::string>(layout.columns.size() + 1, "?"), ", ") + ")";
  for (int64_t done = 0;; done += kRowsAtOnce) {
    const std::vector<Row> rows = connection.Query(next, {done, done + kRowsAtOnce});
    if (rows.empty()) break;
    RowValues cells;
    for (const Row& row : rows) std::ranges::move(WithChecksum(layout, row.Cells()), std::back_inserter(cells));
    connection.Execute("INSERT INTO " + layout.table + " VALUES " + Join(std::vector(rows.size(), tuple), ", "), cells);
  }
  connection.Execute("DROP TABLE " + aside);
}

void ClearPointerChecksumOnSwap(Connection& connection, Dialect dialect) {
  const std::string update = InDialect(R"sql(
  UPDATE moulin_tables
  SET base_metadata = NEW.metadata_location, version = version + 1, checksum = checksum & 4294967295
  WHERE lower(db) = lower(OLD.table_namespace $ASCII) AND lower(name) = lower(OLD.table_name $ASCII)
    AND dropped_at IS NULL AND base_metadata = OLD.metadata_location)sql",
                                       dialect);
  if (dialect == Dialect::kSqlite) {
    connection.Execute("DROP TRIGGER moulin_follow_swap");
    connection.Execute(
        "CREATE TRIGGER moulin_follow_swap AFTER UPDATE OF metadata_location ON iceberg_tables "
        "WHEN OLD.catalog_name = 'moulin' BEGIN " +
        update + "; END");
    return;
  }
  connection.Execute("SELECT set_config('search_path', quote_ident(current_schema()), true)");
  connection.Execute(
      "CREATE OR REPLACE FUNCTION moulin_follow_swap() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT "
      "AS $$BEGIN " +
      update + "; RETURN coalesce(NEW, OLD); END $$");
}

}  // namespace

// A later version that changes one of these layouts has to leave this step a copy of it.
void ToVersion7(Connection& connection, Dialect dialect) {
  ClearPointerChecksumOnSwap(connection, dialect);
  for (const RowLayout* layout :
       {&kObjectRows, &kTableRows, &kTransactionRows, &kLoadRows, &kLoadErrorRows, &kCheckpointRows, &kJobRows,
        &kQueryRows, &kEventRows, &kStateRows, &kGarbageRows, &kSettingRows}) {
    AddChecksums(connection, dialect, *layout);
  }
}

}  // namespace moulin::catalog
