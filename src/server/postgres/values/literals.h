#pragma once

// PostgreSQL's text forms, where DuckDB's casts would read them otherwise or not at all. These throw InputError.

#include <cstdint>
#include <string>
#include <string_view>

#include "sql/postgres/arrays.h"

namespace moulin::server::postgres {

using sql::ParseArray;

bool ParseBoolean(std::string_view text);
int64_t ParseWhole(std::string_view text);
/// In hexadecimal after `\x`, or with octal escapes.
std::string ParseBytea(std::string_view text);
/// A date or a timestamp as DuckDB spells it. A type without a zone ignores one, so unless it `has_zone` that is cut.
std::string TimeForDuckDb(std::string_view text, bool has_zone);

}  // namespace moulin::server::postgres
