#include "sql/context/sql_names.h"

#include <duckdb/parser/keyword_helper.hpp>

#include "common/text/text.h"

namespace moulin::sql {

std::optional<std::string> TakeComment(Tokens& tokens) {
  if (!tokens.Accept("COMMENT")) return std::nullopt;
  tokens.Accept("=");
  return tokens.String();
}

std::string SqlName(std::string_view name) {
  return duckdb::KeywordHelper::RequiresQuotes(std::string(name)) ? QuoteName(name) : std::string(name);
}

std::string SqlName(const Context& context, const catalog::Name& name) {
  return (EqualsIgnoreCase(name.db, CurrentDatabase(context.DuckDb())) ? "" : SqlName(name.db) + ".") +
         SqlName(name.name);
}

std::string SqlProperties(const Properties& properties) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : properties) entries.push_back(QuoteString(name) + " = " + QuoteString(value));
  return "(" + Join(entries, ", ") + ")";
}

}  // namespace moulin::sql
