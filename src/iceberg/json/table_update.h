#pragma once

// A commit as the REST catalog protocol states it: requirements on a table's metadata, and updates to it. One that is
// malformed is a CorruptError.

#include <vector>

#include "iceberg/json/json_reader.h"
#include "iceberg/metadata.h"

namespace moulin::iceberg {

/// Throws ConflictError if one does not hold. `table` is null if there is none.
void CheckRequirements(const std::vector<JsonValue>& requirements, const TableMetadata* table);

/// Throws InputError for an update that cannot be made, and ConflictError for a snapshot whose sequence number is
/// taken.
TableMetadata Updated(TableMetadata table, const std::vector<JsonValue>& updates, Millis now);

}  // namespace moulin::iceberg
