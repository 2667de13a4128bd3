#pragma once

// The promotions that Iceberg allows, as values need them. The keys of maps are left as they are.

#include "columnar/rows/row_buffer.h"

namespace moulin::load {

/// `type` with every promotion made.
iceberg::Type Widest(iceberg::Type type);

/// Widens `type` as far as it takes to hold the values of a flat vector, which is of its widest form. A float holds a
/// number that it equals or prints as. A decimal grows to 9, 18 or 38 digits, the most for each size that it is stored
/// in.
void WidenToHold(iceberg::Type& type, duckdb::Vector& values, size_t count);

/// Those of the rows' columns that `columns` has, in its types, which hold their values.
columnar::RowBuffer Narrowed(columnar::Engine& engine, columnar::RowBuffer rows, const columnar::Fields& columns);

}  // namespace moulin::load
