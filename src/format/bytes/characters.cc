#include "format/bytes/characters.h"

#include "common/format.h"
#include "common/text/utf8.h"

namespace moulin::format {

int64_t CountLines(std::string_view text, std::string_view line_end) {
  int64_t lines = 0;
  if (!line_end.empty()) {
    for (size_t at = 0; (at = text.find(line_end, at)) != std::string_view::npos; at += line_end.size()) ++lines;
    return lines;
  }
  // A one-byte sum without branches is what lets the compiler use whole vector registers.
  constexpr size_t kStride = 128;
  size_t at = 0;
  for (; at + kStride < text.size(); at += kStride) {
    const char* bytes = text.data() + at;
    uint8_t sum = 0;
    for (size_t i = 0; i < kStride; ++i) {
      sum += static_cast<int>(bytes[i] == '\n') | (static_cast<int>(bytes[i] == '\r') & (bytes[i + 1] != '\n'));
    }
    lines += sum;
  }
  for (; at < text.size(); ++at) {
    if (IsLineBreak(text[at]) && !text.substr(at).starts_with("\r\n")) ++lines;
  }
  return lines;
}

std::string Printable(std::string_view text, size_t limit) {
  std::string printable;
  while (!text.empty() && printable.size() < limit) {
    const auto code_point = FirstCodePoint(text);
    if (code_point && code_point->value != 0) {
      printable += text.substr(0, code_point->size);
    } else {
      printable += Formatted("\\x{:02X}", static_cast<unsigned char>(text.front()));
    }
    text.remove_prefix(code_point ? code_point->size : 1);
  }
  return text.empty() ? printable : printable + "...";
}

std::string Shown(std::string_view text) {
  constexpr size_t kLongestShown = 100;
  std::string shown = "'";
  for (const char c : Printable(text, kLongestShown)) {
    if (static_cast<unsigned char>(c) >= ' ') {
      shown += c;
    } else if (IsSpace(c)) {
      shown += c == '\t' ? "\\t" : (c == '\n' ? "\\n" : "\\r");
    } else {
      shown += Formatted("\\x{:02X}", c);
    }
  }
  return shown + "'";
}

}  // namespace moulin::format
