#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace moulin {

inline constexpr char32_t kFirstSurrogate = 0xD800;
inline constexpr char32_t kLastSurrogate = 0xDFFF;
inline constexpr char32_t kLastCodePoint = 0x10FFFF;

struct CodePoint {
  char32_t value = 0;
  size_t size = 0;  ///< In bytes.
};

inline bool IsContinuationByte(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

/// The code point that `text` starts with, or nothing if it does not start with well-formed UTF-8.
std::optional<CodePoint> FirstCodePoint(std::string_view text);

/// Empty for what is no code point, such as half a surrogate pair.
std::string ToUtf8(char32_t code_point);

bool IsUtf8(std::string_view text);

}  // namespace moulin
