#include "catalog/move/copy_rows.h"

#include <algorithm>

#include "catalog/schema.h"
#include "common/format.h"
#include "common/text/text.h"

namespace moulin::catalog {

void InsertRows(Connection& target, const std::string& table, const std::vector<Row>& rows) {
  constexpr size_t kAtOnce = 200;
  for (size_t first = 0; first < rows.size(); first += kAtOnce) {
    std::vector<std::string> tuples;
    std::vector<SqlValue> cells;
    for (size_t i = first; i < std::min(rows.size(), first + kAtOnce); ++i) {
      const std::vector<SqlValue>& row = rows[i].Cells();
      tuples.push_back("(" + Join(std::vector<std::string>(row.size(), "?"), ", ") + ")");
      cells.insert(cells.end(), row.begin(), row.end());
    }
    target.Execute("INSERT INTO " + table + " VALUES " + Join(tuples, ", "), cells);
  }
}

std::string RowsOf(const std::string& table) {
  return " FROM " + table + (table == "moulin_settings" ? " WHERE name NOT IN ('format_version', 'lake_id')" : "");
}

void CopyRows(Connection& source, bool source_is_postgres, Connection& target) {
  constexpr int64_t kPage = 100'000;
  for (const std::string& table : CatalogTables()) {
    const std::string select = "SELECT *" + RowsOf(table);
    // PostgreSQL may start each scan of a table at another row, so pages by offset could miss some.
    if (source_is_postgres) source.Execute(Formatted("DECLARE all_{} NO SCROLL CURSOR FOR {}", table, select));
    for (int64_t offset = 0;; offset += kPage) {
      const std::vector<Row> rows = source_is_postgres ? source.Query(Formatted("FETCH {} all_{}", kPage, table))
                                                       : source.Query(select + " LIMIT ? OFFSET ?", {kPage, offset});
      InsertRows(target, table, rows);
      if (std::ssize(rows) < kPage) break;
    }
  }
}

}  // namespace moulin::catalog
