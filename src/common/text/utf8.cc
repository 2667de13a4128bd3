#include "common/text/utf8.h"

#include <simdutf.h>
#include <algorithm>
#include <array>
#include <bit>

namespace moulin {

std::optional<CodePoint> FirstCodePoint(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return CodePoint{.value = lead, .size = 1};
  const std::string_view bytes = text.substr(0, std::min(std::countl_one(lead), 4));
  std::array<char32_t, 4> decoded{};
  if (simdutf::convert_utf8_to_utf32(bytes.data(), bytes.size(), decoded.data()) != 1) return std::nullopt;
  return CodePoint{.value = decoded[0], .size = bytes.size()};
}

std::string ToUtf8(char32_t code_point) {
  std::array<char, 4> bytes{};
  return {bytes.data(), simdutf::convert_utf32_to_utf8(&code_point, 1, bytes.data())};
}

bool IsUtf8(std::string_view text) { return simdutf::validate_utf8(text.data(), text.size()); }

}  // namespace moulin
