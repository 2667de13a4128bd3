#pragma once

#include "load/copy.h"

namespace moulin::load {

/// Rows as they were read, with all of the table's columns and the staging columns. What they lack gets its default,
/// but in a relational update it stays as it is stored.
columnar::RowBuffer Completed(columnar::Engine& engine, const table::Table& table, format::FileRows read,
                              const LoadHooks& hooks);

}  // namespace moulin::load
