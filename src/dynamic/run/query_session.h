#pragma once

#include <functional>
#include <memory>

#include "columnar/rows/value_filter.h"
#include "dynamic/model/dynamic_table.h"
#include "dynamic/plan/bound_plan.h"
#include "table/resolve/scan_plan.h"

namespace moulin::dynamic {

/// The SQL session in which one try at a refresh runs. It is of no use after a failure. For one thread.
class QuerySession {
 public:
  /// Says which version of a table a query reads.
  using Pin = std::function<table::TablePtr(const table::TablePtr&)>;

  /// Rows for DuckDB to scan.
  struct Scanned {
    columnar::Fields columns;
    std::set<FieldId> json;
    /// Either a table's, of which the filters may leave some out, or these parts.
    std::optional<table::TableView> view;
    columnar::ValueFilters filters;
    std::vector<columnar::ScanPart> parts;
    int64_t estimated_rows = 0;
  };

  virtual ~QuerySession() = default;

  /// Runs `work`, which alone may call what follows, with names looked up in `transaction`. DuckDB's exceptions come
  /// out as ours.
  virtual void Within(table::Transaction& transaction, const Pin& pin, const std::function<void()>& work) = 0;

  virtual duckdb::ClientContext& DuckDb() = 0;
  virtual BoundPlan Bind(const std::string& query) = 0;
  virtual void Run(const std::string& query, const columnar::RowSink& rows) = 0;
  /// The plan is optimized first. In both, `rows` may be called on any thread, but on one at a time.
  virtual void Run(duckdb::unique_ptr<duckdb::LogicalOperator> plan, const columnar::RowSink& rows) = 0;
  /// It reads none of the columns until they are added to it.
  virtual duckdb::unique_ptr<duckdb::LogicalGet> ScanOf(duckdb::idx_t table_index, Scanned rows) = 0;
};

/// Opens one on a lake's engine, with the database, time zone and rights that the table was declared with.
using OpenSession = std::function<std::unique_ptr<QuerySession>(const table::Lake&, const Declaration&)>;

}  // namespace moulin::dynamic
