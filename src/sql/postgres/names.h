#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace moulin::sql::pg {

inline constexpr const char* kCatalogSchema = "pg_catalog";
inline constexpr const char* kStandardSchema = "information_schema";
/// Where a session finds its temporary tables listed.
inline constexpr const char* kTemporarySchema = "pg_temp_1";

/// In quotes only if PostgreSQL's rules need them.
std::string QuoteIfNeeded(const std::string& name);

/// Whether DuckDB takes it for a column only in quotes, and PostgreSQL also without.
bool IsReservedOnlyByDuckDb(std::string_view word);

/// The names between separators, each without its quotes, or else in lower case. Throws InputError for an empty one.
std::vector<std::string> SplitNames(std::string_view text, char separator);

}  // namespace moulin::sql::pg
