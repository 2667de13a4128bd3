#include "common/text/utf8.h"

#include <array>
#include <bit>

namespace moulin {
namespace {

/// The lowest code point that takes each number of bytes.
constexpr std::array<char32_t, 5> kLowestOfSize = {0, 0, 0x80, 0x800, 0x10000};

}  // namespace

std::optional<CodePoint> FirstCodePoint(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto size = static_cast<size_t>(std::countl_one(lead));
  if (size == 0) return CodePoint{.value = lead, .size = 1};
  if (size == 1 || size > 4 || size > text.size()) return std::nullopt;
  char32_t value = lead & (0x7FU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if (!IsContinuationByte(byte)) return std::nullopt;
    value = (value << 6) | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  const bool is_surrogate = value >= kFirstSurrogate && value <= kLastSurrogate;
  if (value < kLowestOfSize[size] || value > kLastCodePoint || is_surrogate) return std::nullopt;
  return CodePoint{.value = value, .size = size};
}

std::string ToUtf8(char32_t code_point) {
  size_t size = 4;
  while (code_point < kLowestOfSize[size]) --size;
  std::string bytes(size, '\0');
  for (size_t i = size - 1; i > 0; --i, code_point >>= 6) bytes[i] = static_cast<char>(0x80 | (code_point & 0x3F));
  bytes[0] = static_cast<char>(size == 1 ? code_point : (0xFF00U >> size) | code_point);
  return bytes;
}

}  // namespace moulin
