#pragma once

// How the columns of a plan get out of tables, and into them.

#include "dynamic/run/wanted.h"
#include "table/commit/differences.h"

namespace moulin::dynamic {

/// What t$transactions calls a refresh's writes.
inline constexpr const char* kRefreshOperation = "REFRESH";

/// At least the wanted rows of a view, with each of `columns` read from its field.
LazyRows ReadTable(Algebra& algebra, const table::Lake& lake, const table::TableView& view,
                   const std::vector<std::pair<Column, iceberg::Field>>& columns, const Wanted& wanted);

/// That of the hidden table that keeps a node's rows.
table::Definition DefinitionToKeep(const PlanNode& node);

/// A table that a refresh writes, and whose columns are filled with these.
class Destination {
 public:
  Destination(Algebra& algebra, table::Transaction& transaction, ObjectId table, Columns columns)
      : algebra_(algebra), transaction_(transaction), table_(table), columns_(std::move(columns)) {}

  int64_t EstimateRows() const;
  /// At least the wanted rows, with what has been written so far.
  LazyRows Read(const Columns& columns, const Wanted& wanted) const;

  /// Throws InputError if it lacks a row that goes.
  table::RowCounts Apply(LazyRows signed_rows) const;
  /// Makes these its rows, and writes only the difference.
  table::RowCounts Become(LazyRows rows) const;
  /// The same for the batches, with its columns in order, that `produce` gives.
  table::RowCounts Become(const std::function<void(const columnar::RowSink&)>& produce) const;

 private:
  Algebra& algebra_;
  table::Transaction& transaction_;
  ObjectId table_;
  Columns columns_;
};

}  // namespace moulin::dynamic
