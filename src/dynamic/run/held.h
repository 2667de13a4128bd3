#pragma once

#include "dynamic/plan/expressions.h"

namespace moulin::dynamic {

/// Rows that have been computed. They spill as DuckDB's own do.
struct Held {
  Columns columns;
  /// Null if there are none.
  std::shared_ptr<duckdb::ColumnDataCollection> data;

  int64_t Count() const { return data ? static_cast<int64_t>(data->Count()) : 0; }
  int64_t Bytes() const { return data ? static_cast<int64_t>(data->SizeInBytes()) : 0; }
  /// Calls `visit` with each batch of one column.
  void ForEach(const Column& column, const std::function<void(duckdb::Vector&, size_t)>& visit) const;
  bool HasNull(const Column& column) const;
  /// False only if no row is there with both signs, which are the last column.
  bool MayCancel() const;
};

/// Hands `take` the rows in pieces that `fit`, and lets go of each. Rows with equal `keys` are in one piece, even if it
/// does not.
void ForEachPiece(duckdb::ClientContext& context, Held rows, const Columns& keys,
                  const std::function<bool(const Held&)>& fit, const std::function<void(const Held&)>& take);

}  // namespace moulin::dynamic
