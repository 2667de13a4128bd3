#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace moulin {

/// Case is folded for ASCII letters only, as SQL names are.
std::string Lower(std::string_view text);
std::string Upper(std::string_view text);
bool EqualsIgnoreCase(std::string_view a, std::string_view b);

std::string_view Trim(std::string_view text);

/// The trimmed pieces between separators. Blank text has none.
std::vector<std::string> Split(std::string_view text, char separator);
std::string Join(const std::vector<std::string>& pieces, std::string_view separator);

/// The whole text as a decimal integer, or nothing.
std::optional<int64_t> ParseInteger(std::string_view text);

/// "1 row", "2 rows". The plural is the singular and an s, unless it is given.
std::string Counted(int64_t count, std::string_view singular, std::string_view plural = "");

/// `text` with each byte that is not part of a UTF-8 character written as \xNN. File names can be any bytes.
std::string ValidUtf8(std::string_view text);

/// `text` as valid UTF-8 with its control characters escaped, for a terminal or a log.
std::string OnOneLine(std::string_view text);

/// The one way in which text gets into SQL: 'a string', or "a name".
std::string QuoteString(std::string_view text);
std::string QuoteName(std::string_view name);

/// `text` as a string of JSON. Bytes beyond ASCII stay as they are.
std::string QuoteJson(std::string_view text);
void AppendQuotedJson(std::string_view text, std::string& out);

/// The candidate that takes the fewest edits to reach from `word`, ignoring case. Empty if there are no candidates.
std::string Nearest(std::string_view word, const std::vector<std::string>& candidates);

/// "; did you mean 'x'?" for the end of a message, or "" if no candidate is much like `word`.
std::string DidYouMean(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace moulin
