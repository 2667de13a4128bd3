#pragma once

#include <format>
#include <string>
#include <string_view>

namespace moulin {

/// `std::vformat`, compiled once. The library's own is inline, and puts 35 KB of code in each file that calls it.
std::string FormattedFrom(std::string_view pattern, std::format_args arguments);

/// What the standard library's `format` gives, with the same check of the pattern at compile time.
template <typename... Args>
std::string Formatted(std::format_string<Args...> pattern, Args&&... arguments) {
  return FormattedFrom(pattern.get(), std::make_format_args(arguments...));
}

}  // namespace moulin
