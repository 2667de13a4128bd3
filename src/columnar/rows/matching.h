#pragma once

#include "columnar/rows/row_buffer.h"

namespace moulin::columnar {

/// Each has the columns of its side, in no order.
struct MatchedRows {
  RowBuffer left_only;
  RowBuffer right_only;
  /// Only if they were asked for.
  RowBuffer left_paired;
};

/// Pairs rows of the two sides that are equal in their first `width` columns, one with one, and NULL with NULL, but
/// not 0.0 with -0.0. What does not fit the engine's work memory is split by hash.
MatchedRows MatchRows(Engine& engine, RowBuffer left, RowBuffer right, size_t width, bool keeps_paired = false);

/// About how much memory it takes to match these rows without splitting them.
int64_t BytesToMatch(const RowBuffer& rows);

}  // namespace moulin::columnar
