#pragma once

// The steps of a refresh as DuckDB's logical operators, which it optimizes and runs.

#include "dynamic/plan/node.h"
#include "dynamic/run/held.h"
#include "dynamic/run/query_session.h"

namespace moulin::dynamic {

/// Rows that have yet to be computed.
struct LazyRows {
  Columns columns;
  /// Null if it is known that there are none.
  duckdb::unique_ptr<duckdb::LogicalOperator> plan;
  /// For each of the columns.
  duckdb::vector<duckdb::ColumnBinding> bindings;
  /// What the plan scans.
  std::vector<std::shared_ptr<duckdb::ColumnDataCollection>> held;
};

Columns WithSign(Columns columns);

/// DuckDB cannot spill the state of every aggregate and window, and keeps some of it outside its limit on memory. So
/// they are given their rows in pieces.
struct Piecing {
  /// About what the state for one piece may take.
  int64_t bytes = 0;
  /// Whether that goes for all, and not only for those that are known to hold on to values.
  bool is_for_all = false;
};

/// The two sides of a join have no column in common. For one thread.
class Algebra {
 public:
  Algebra(QuerySession& session, const ColumnMaker& maker, Piecing piecing)
      : session_(session), maker_(maker), piecing_(piecing) {}

  duckdb::ClientContext& DuckDb() const { return session_.DuckDb(); }
  Column NewColumn(duckdb::LogicalType type) { return maker_.New(std::move(type)); }

  LazyRows From(const Held& rows);
  /// Each of `columns` is that of the field.
  LazyRows Scan(QuerySession::Scanned rows, const std::vector<std::pair<Column, iceberg::Field>>& columns);

  LazyRows Select(LazyRows input, const std::vector<Named>& columns);
  LazyRows Select(LazyRows input, const Columns& columns) { return Select(std::move(input), AsTheyAre(columns)); }
  /// Those of `wanted` that are not among `added` are the input's. Its sign stays, if it has one.
  LazyRows Extended(LazyRows input, const std::vector<Named>& added, Columns wanted);
  /// With `sign` as their sign, or as a factor of the one that they have.
  LazyRows Signed(LazyRows input, int64_t sign);
  LazyRows Where(LazyRows input, const std::vector<Expr>& conditions);
  LazyRows Unnested(LazyRows input, const Unnest& unnest);
  LazyRows Windowed(LazyRows input, const Window& window);
  LazyRows Sorted(LazyRows input, const std::vector<Top::Order>& orders);
  LazyRows Limited(LazyRows input, const Top& top);
  LazyRows Aggregated(LazyRows input, const std::vector<Named>& keys, const std::vector<Named>& aggregates);
  LazyRows Cross(LazyRows left, LazyRows right);
  LazyRows Joined(LazyRows left, LazyRows right, const SidedJoin& join);
  /// With the first one's columns, which all have.
  LazyRows Both(std::vector<LazyRows> inputs);
  LazyRows Both(LazyRows first, LazyRows second);

  /// Each batch has the columns in order, and may have more.
  void Run(LazyRows rows, const columnar::RowSink& sink);
  Held Hold(LazyRows rows);
  /// Signed rows, less those that cancel each other.
  Held Net(LazyRows rows);

 private:
  duckdb::idx_t NewIndex() { return ++last_index_; }
  /// With a plan, even if there are no rows.
  LazyRows Planned(LazyRows rows);
  /// Puts `op` on top, which adds these columns under `index`.
  static LazyRows Under(duckdb::unique_ptr<duckdb::LogicalOperator> op, LazyRows input, const Columns& added = {},
                        duckdb::idx_t index = 0);
  /// What `compute` makes of the rows, a piece at a time. It must see all rows with equal `keys` together, and keeps
  /// `states` for each of them.
  LazyRows InPieces(LazyRows input, const std::vector<Expr>& keys, int64_t states,
                    const std::function<LazyRows(LazyRows)>& compute);
  Held NewHeld(Columns columns);

  QuerySession& session_;
  ColumnMaker maker_;
  Piecing piecing_;
  /// Above those of the bound query, whose constant parts are run as they are.
  duckdb::idx_t last_index_ = 1 << 24;
};

}  // namespace moulin::dynamic
