#pragma once

#include <vector>

#include "columnar/engine/engine.h"
#include "format/values/cell_cast.h"

namespace moulin::format {

/// CastCells for values that have a type already. Structs match by name. Throws InputError, naming `column`, if one has
/// a field that `type` lacks.
Faults CastVector(columnar::Engine& engine, duckdb::Vector& source, size_t count, const iceberg::Type& type,
                  const ValueRules& rules, const std::string& column, duckdb::Vector& out);

/// The values of a vector as cells, which last as long as it and `arena` do. Nested values become JSON, and with
/// `as_json` so does everything but text.
std::vector<Cell> CellsOf(columnar::Engine& engine, duckdb::Vector& source, size_t count, bool as_json, Arena& arena);

}  // namespace moulin::format
