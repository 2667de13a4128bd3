#include "sql/exchange/errors.h"

#include <duckdb.hpp>

namespace moulin::sql {
namespace {

std::string DetailOf(const duckdb::ErrorData& error, const std::string& name) {
  const auto found = error.ExtraInfo().find(name);
  return found == error.ExtraInfo().end() ? "" : found->second;
}

SqlState StateOfCatalogError(const duckdb::ErrorData& error) {
  const std::string type = DetailOf(error, "type");
  const bool is_relation = type == "Table" || type == "View";
  if (DetailOf(error, "error_subtype") == "ENTRY_ALREADY_EXISTS")
    return is_relation ? sql_state::kTableExists : sql_state::kObjectExists;
  if (type.ends_with("Function")) return sql_state::kNoFunction;
  // One without details is of a table in a database that does not exist.
  return is_relation || type.empty() ? sql_state::kNoTable : sql_state::kNoObject;
}

}  // namespace

SqlState StateOf(const duckdb::ErrorData& error) {
  using enum duckdb::ExceptionType;
  const std::string subtype = DetailOf(error, "error_subtype");
  switch (error.Type()) {
    case PARSER:
    case SYNTAX:
      return sql_state::kSyntax;
    case CATALOG:
      return StateOfCatalogError(error);
    case BINDER:
      return subtype == "COLUMN_NOT_FOUND"       ? sql_state::kNoColumn
             : subtype == "NO_MATCHING_FUNCTION" ? sql_state::kNoFunction
                                                 : SqlState();
    case CONVERSION:
      return sql_state::kBadText;
    case OUT_OF_RANGE:
    case DECIMAL:
      return sql_state::kOutOfRange;
    case INVALID_INPUT:
    case DIVIDE_BY_ZERO:
      return sql_state::kBadData;
    case CONSTRAINT:
      return {"23000"};
    case NOT_IMPLEMENTED:
      return sql_state::kNotSupported;
    default:
      return {};
  }
}

}  // namespace moulin::sql
