#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace moulin::format {

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool IsLetter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
constexpr bool IsHigh(char byte) { return static_cast<unsigned char>(byte) >= 0x80; }
constexpr bool IsLineBreak(char c) { return c == '\n' || c == '\r'; }
constexpr bool IsSpace(char c) { return c == ' ' || c == '\t' || IsLineBreak(c); }

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
inline constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
inline constexpr std::string_view kNarrowSpace = "\xE2\x80\xAF";

/// Removes `prefix` if `text` starts with it.
constexpr bool Consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Without the spaces around it, no-break spaces included.
constexpr std::string_view Strip(std::string_view text) {
  while (!text.empty() && (IsSpace(text.front()) || text.starts_with(kNoBreakSpace))) {
    text.remove_prefix(IsSpace(text.front()) ? 1 : kNoBreakSpace.size());
  }
  while (!text.empty() && (IsSpace(text.back()) || text.ends_with(kNoBreakSpace))) {
    text.remove_suffix(IsSpace(text.back()) ? 1 : kNoBreakSpace.size());
  }
  return text;
}

/// How many lines end in `text`, by LF, CRLF or CR; or by `line_end`, if there is one.
int64_t CountLines(std::string_view text, std::string_view line_end = {});

/// Valid UTF-8, with stray bytes as \xFF, cut with "..." after about `limit` bytes.
std::string Printable(std::string_view text, size_t limit);

/// A value or name for a message: short, on one line and in quotes.
std::string Shown(std::string_view text);

}  // namespace moulin::format
