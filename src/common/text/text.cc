#include "common/text/text.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "common/format.h"
#include "common/text/utf8.h"

namespace moulin {
namespace {

char LowerChar(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }
char UpperChar(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - ('a' - 'A')) : c; }

std::string Quote(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

size_t EditDistance(std::string_view a, std::string_view b) {
  constexpr size_t kLongestCompared = 256;
  a = a.substr(0, kLongestCompared);
  b = b.substr(0, kLongestCompared);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced = diagonal + (LowerChar(c) == LowerChar(b[j]) ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string Lower(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), LowerChar);
  return result;
}

std::string Upper(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), UpperChar);
  return result;
}

bool EqualsIgnoreCase(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, LowerChar, LowerChar);
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) + 1 - first);
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  if (Trim(text).empty()) return pieces;
  while (true) {
    const size_t end = text.find(separator);
    pieces.emplace_back(Trim(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string Join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string joined;
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (i > 0) joined += separator;
    joined += pieces[i];
  }
  return joined;
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::string Counted(int64_t count, std::string_view singular, std::string_view plural) {
  if (count == 1) return Formatted("1 {}", singular);
  return plural.empty() ? Formatted("{} {}s", count, singular) : Formatted("{} {}", count, plural);
}

std::string ValidUtf8(std::string_view text) {
  if (IsUtf8(text)) return std::string(text);
  std::string valid;
  while (!text.empty()) {
    const size_t length = FirstCodePoint(text).value_or(CodePoint()).size;
    valid += length > 0 ? std::string(text.substr(0, length)) : Formatted("\\x{:02X}", static_cast<uint8_t>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return valid;
}

std::string OnOneLine(std::string_view text) {
  std::string line;
  for (const char c : ValidUtf8(text)) {
    if (static_cast<uint8_t>(c) >= ' ' && c != '\x7F') {
      line += c;
    } else {
      line += c == '\n' ? "\\n" : c == '\t' ? "\\t" : c == '\r' ? "\\r" : Formatted("\\x{:02X}", static_cast<int>(c));
    }
  }
  return line;
}

std::string QuoteString(std::string_view text) { return Quote(text, '\''); }
std::string QuoteName(std::string_view name) { return Quote(name, '"'); }

void AppendQuotedJson(std::string_view text, std::string& out) {
  const auto needs_escape = [](char c) { return c == '"' || c == '\\' || static_cast<uint8_t>(c) < ' '; };
  out += '"';
  while (!text.empty()) {
    const size_t plain = std::ranges::find_if(text, needs_escape) - text.begin();
    out += text.substr(0, plain);
    if (plain == text.size()) break;
    const char c = text[plain];
    out += c == '\n' ? "\\n" : c < ' ' ? Formatted("\\u{:04x}", static_cast<int>(c)) : std::string{'\\', c};
    text.remove_prefix(plain + 1);
  }
  out += '"';
}

std::string QuoteJson(std::string_view text) {
  std::string quoted;
  AppendQuotedJson(text, quoted);
  return quoted;
}

std::string Nearest(std::string_view word, const std::vector<std::string>& candidates) {
  const auto best = std::ranges::min_element(candidates, {}, [&](const auto& c) { return EditDistance(word, c); });
  return best == candidates.end() ? "" : *best;
}

std::string DidYouMean(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string nearest = Nearest(word, candidates);
  if (nearest.empty() || EditDistance(word, nearest) * 2 > std::max(word.size(), nearest.size())) return "";
  return "; did you mean " + QuoteString(nearest) + "?";
}

}  // namespace moulin
