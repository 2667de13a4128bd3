#include "sql/postgres/names.h"

#include <duckdb/parser/parser.hpp>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin::sql::pg {

std::string QuoteIfNeeded(const std::string& name) {
  using enum duckdb::KeywordCategory;
  const bool is_plain = !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
                        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
  if (!is_plain) return QuoteName(name);
  const auto category = duckdb::Parser::IsKeyword(name);
  return category == KEYWORD_NONE || category == KEYWORD_UNRESERVED ? name : QuoteName(name);
}

bool IsReservedOnlyByDuckDb(std::string_view word) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"anti", "asof", "at", "by", "describe", "glob", "lambda", "pivot", "pivot_longer", "pivot_wider", "positional",
       "qualify", "semi", "show", "summarize", "unpack", "unpivot"});
  return std::ranges::any_of(kWords, [&](std::string_view reserved) { return EqualsIgnoreCase(reserved, word); });
}

std::vector<std::string> SplitNames(std::string_view text, char separator) {
  std::vector<std::string> names(1);
  bool is_quoted = false;
  text = Trim(text);
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"' && is_quoted && text.substr(at).starts_with("\"\"")) {
      names.back() += text[at++];
    } else if (text[at] == '"') {
      is_quoted = !is_quoted;
    } else if (is_quoted) {
      names.back() += text[at];
    } else if (text[at] == separator) {
      names.emplace_back();
    } else {
      names.back() += Lower(Trim(text.substr(at, 1)));
    }
  }
  if (is_quoted || std::ranges::count(names, "") > 0)
    throw InputError(sql_state::kBadParameter, "'{}' is not names with '{}' between them", OnOneLine(text), separator);
  return names;
}

}  // namespace moulin::sql::pg
