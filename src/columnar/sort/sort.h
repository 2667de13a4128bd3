#pragma once

#include <vector>

#include "columnar/rows/row_buffer.h"

namespace moulin::columnar {

/// Joins runs that are each in ascending order of the columns `by` into one. Of equal rows, those of an earlier run
/// come first. Every run has `columns`.
RowBuffer MergeRuns(Engine& engine, const Fields& columns, std::vector<RowBuffer> runs, const std::vector<size_t>& by);

/// A stable ascending sort, NULLs first, in bounded memory.
RowBuffer Sort(Engine& engine, RowBuffer rows, const std::vector<size_t>& by);

/// All of `rows` as one batch of flat vectors, with room for `spare` more rows.
std::unique_ptr<duckdb::DataChunk> Concatenate(const RowBuffer& rows, size_t spare = 0);

}  // namespace moulin::columnar
