#pragma once

// Schemas and partition fields as JSON, which both table metadata and a manifest's header hold.

#include <vector>

#include "iceberg/json/json_reader.h"
#include "iceberg/json/json_writer.h"
#include "iceberg/partition.h"
#include "iceberg/schema.h"

namespace moulin::iceberg {

void WriteSchema(const Schema& schema, JsonWriter& out);
/// Throws CorruptError, also for a type that v2 lacks and for a field id that is used twice.
Schema ReadSchema(const JsonValue& json);

void WritePartitionFields(const std::vector<PartitionField>& fields, JsonWriter& out);
/// Fields without ids, as v1 allows, are numbered from 1000. Throws CorruptError.
std::vector<PartitionField> ReadPartitionFields(const JsonValue& json);

}  // namespace moulin::iceberg
