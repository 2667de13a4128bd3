#pragma once

#include <vector>

#include "columnar/rows/row_buffer.h"

namespace moulin::columnar {

inline constexpr size_t kMostZOrderColumns = 6;

/// Orders rows along a Z curve through the columns `by`, in bounded memory, so that a stretch of rows spans little of
/// any of them. The curve runs over the values' ranks, so their types and their skew do not matter.
RowBuffer SortByZOrder(Engine& engine, RowBuffer rows, const std::vector<size_t>& by);

}  // namespace moulin::columnar
