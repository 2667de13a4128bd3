#pragma once

#include <string>

#include "iceberg/json/json_reader.h"
#include "iceberg/metadata.h"

namespace moulin::server::rest {

/// What a CreateTableRequest asks for, with fields numbered anew from 1. Throws CorruptError if it is malformed.
///
/// It has no location. Trino and ClickHouse always ask for one in their namespace's, `database_folder`, and then use
/// the one in the answer. Any other is the user's own wish, which cannot be met, so that throws InputError.
iceberg::TableMetadata RequestedTable(const iceberg::JsonValue& request, const std::string& database_folder);

}  // namespace moulin::server::rest
