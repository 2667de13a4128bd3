#pragma once

#include <duckdb.hpp>
#include <optional>
#include <string>
#include <vector>

#include "sql/postgres/contents.h"

namespace moulin::sql::pg {

/// Takes the name of a CatalogFunction, and then its arguments.
inline constexpr const char* kCallFunction = "lake_pg_call";

/// One call of a function. Every argument comes as text, and one that stands for an object is its number or its name.
struct FunctionCall {
  Contents& contents;
  std::vector<std::optional<std::string>> arguments;

  /// Empty for NULL, or if there are fewer.
  std::string Text(size_t place) const { return place < arguments.size() ? arguments[place].value_or("") : ""; }
  bool Flag(size_t place) const;
  /// Throws InputError if it is not one.
  int64_t Number(size_t place) const;
  /// Absent unless it is a number. One that no object can have gives zero.
  std::optional<Oid> OidAt(size_t place) const;
};

/// One of PostgreSQL's scalar functions.
struct CatalogFunction {
  const char* name;
  size_t least_arguments;
  /// A letter for each that it may have, which types a parameter: text, integer, boolean or float.
  std::string_view arguments;
  /// PostgreSQL's name for the type of its result.
  const char* type;
  duckdb::Value (*run)(const FunctionCall& call);
  /// If not, a NULL among the arguments gives NULL.
  bool takes_null = false;
  /// If so, it is called once for each row, and never while the query is planned.
  bool has_effect = false;
};

/// By its name in lower case. Null if there is none.
const CatalogFunction* FindFunction(const std::string& name);

/// Those that name and describe objects, or tell rights on them.
std::vector<CatalogFunction> ObjectFunctions();

}  // namespace moulin::sql::pg
