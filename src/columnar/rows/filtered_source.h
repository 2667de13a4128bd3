#pragma once

#include <functional>
#include <vector>

#include "columnar/rows/row_source.h"

namespace moulin::columnar {

/// Appends to `kept` the rows of `batch` that pass, in order. Called from any thread.
using RowPredicate = std::function<void(duckdb::DataChunk& batch, std::vector<uint32_t>& kept)>;

/// The rows of `source` that pass `predicate`, which sees `columns` as the leading ones of its batches.
RowSourcePtr FilteredSource(RowSourcePtr source, Fields columns, RowPredicate predicate);

}  // namespace moulin::columnar
