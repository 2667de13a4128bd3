#include "common/text/base64.h"

#include <simdutf.h>

namespace moulin {

std::string ToBase64(std::string_view bytes) {
  std::string text(simdutf::base64_length_from_binary(bytes.size()), '\0');
  simdutf::binary_to_base64(bytes.data(), bytes.size(), text.data());
  return text;
}

std::optional<std::string_view> FromBase64(std::string_view text, std::span<char> room) {
  // The library passes over spaces and missing padding, and much plain text would then pass for base64.
  if (text.size() % 4 != 0 || text.find_first_of(" \t\n\f\r") != std::string_view::npos) return std::nullopt;
  const simdutf::result result = simdutf::base64_to_binary(text.data(), text.size(), room.data());
  if (result.error != simdutf::SUCCESS) return std::nullopt;
  return std::string_view(room.data(), result.count);
}

std::optional<std::string> FromBase64(std::string_view text) {
  std::string room(text.size(), '\0');
  const auto bytes = FromBase64(text, room);
  return bytes ? std::optional(std::string(*bytes)) : std::nullopt;
}

}  // namespace moulin
