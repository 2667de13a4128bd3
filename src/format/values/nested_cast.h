#pragma once

#include <span>

#include "format/values/cell_cast.h"

namespace moulin::format {

/// CastCells for a struct, list or map.
Faults CastNestedCells(std::span<const Cell> cells, const iceberg::Type& type, const ValueRules& rules,
                       duckdb::Vector& out);

/// The vector that holds part `index` of a flat nested vector: a field, the elements, or the keys or values.
duckdb::Vector& PartOf(duckdb::Vector& nested, size_t index);

/// Having filled part `index` of the first `count` rows of `nested`, adds to `faults` those of the rows that hold
/// `part_faults`, a NULL where the part is required, or one map key twice.
void CheckPart(duckdb::Vector& nested, size_t count, const iceberg::Type& type, size_t index, Faults part_faults,
               Faults& faults);

}  // namespace moulin::format
