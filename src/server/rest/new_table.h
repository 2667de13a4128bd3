#pragma once

#include "iceberg/json/json_reader.h"
#include "iceberg/metadata.h"

namespace moulin::server::rest {

/// What a CreateTableRequest asks for, with fields numbered anew from 1. Throws CorruptError if it is malformed.
iceberg::TableMetadata RequestedTable(const iceberg::JsonValue& request);

}  // namespace moulin::server::rest
