#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace moulin {

/// In the standard alphabet, with padding.
std::string ToBase64(std::string_view bytes);

/// Nothing unless `text` is as ToBase64 writes it: with its padding, and without spaces.
std::optional<std::string> FromBase64(std::string_view text);
/// The same into `room`, which is as long as `text`. Returns the part that it filled.
std::optional<std::string_view> FromBase64(std::string_view text, std::span<char> room);

}  // namespace moulin
