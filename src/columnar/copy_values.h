// Copying values between vectors, with one allocation for all the long strings of a copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "columnar/duckdb_fwd.h"

namespace moulin::columnar {

/// Copies some `rows` of `source`, which has `count`, to the flat vector `target` from its row `first` on.
void CopyRows(duckdb::Vector& source, size_t count, std::span<uint32_t> rows, duckdb::Vector& target, size_t first);
/// The same for all of them.
void CopyRows(duckdb::Vector& source, size_t count, duckdb::Vector& target, size_t first);

/// Gives a flat vector its own copy of the bytes that `count` of its strings point at, from its row `first` on.
void OwnLongStrings(duckdb::Vector& vector, size_t first, size_t count);

}  // namespace moulin::columnar
