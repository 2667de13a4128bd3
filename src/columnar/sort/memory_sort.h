#pragma once

#include <vector>

#include "columnar/rows/row_buffer.h"

namespace moulin::columnar {

/// `rows` in stable ascending order of the columns `by`, NULLs first. All of them stay in memory while any batch of the
/// result lives. Only their order is found here: a batch is put together when it is loaded, on the thread that loads
/// it.
RowBuffer SortInMemory(const RowBuffer& rows, const std::vector<size_t>& by);

}  // namespace moulin::columnar
