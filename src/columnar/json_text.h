#pragma once

#include <string>
#include <vector>

#include "columnar/duckdb_fwd.h"

namespace moulin::columnar {

/// How bytes are written in JSON: as DuckDB prints them, "\xFF", or in base64.
enum class BytesAs : uint8_t { kEscaped, kBase64 };

/// One JSON object for each row, of the leading columns that `names` names. Decimals are strings, so that no reader
/// rounds them; timestamps are ISO 8601; NaN and infinities are strings.
std::vector<std::string> JsonObjects(duckdb::DataChunk& batch, const std::vector<std::string>& names,
                                     BytesAs bytes = BytesAs::kEscaped);

}  // namespace moulin::columnar
