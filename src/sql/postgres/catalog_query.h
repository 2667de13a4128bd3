#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace moulin::sql::pg {

/// What a query's tokens say of whether it was written for PostgreSQL's catalog.
enum class Sign : uint8_t {
  /// It has a word that may be one of the catalog's relations or types.
  kMaybe,
  /// It calls one of PostgreSQL's functions. That settles it, unless it reads a table of the user's.
  kFunction,
  /// It has a function, type or operator after `pg_catalog.`.
  kSure,
};

/// Stands for `~`, which DuckDB's parser would not keep apart from SIMILAR TO.
inline constexpr const char* kMatchOperator = "~~~~";

/// The query in DuckDB's SQL, meaning what it does in PostgreSQL. Absent unless it is one query, and of the catalog.
std::optional<std::string> RewriteCatalogQuery(const std::string& query, Sign sign);

}  // namespace moulin::sql::pg
