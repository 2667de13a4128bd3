// Matching recurses through a pattern's states, and libstdc++'s own limit on them is more than a stack holds.
#define _GLIBCXX_REGEX_STATE_LIMIT 5000  // NOLINT(readability-identifier-naming)

#include "format/bytes/name_pattern.h"

#include <regex>

#include "common/error.h"
#include "format/bytes/characters.h"

namespace moulin::format {
namespace {

/// Gives this file templates of its own, so that the linker cannot swap in those with the usual limit.
struct Traits : std::regex_traits<char> {};

}  // namespace

NamePattern CompileNamePattern(std::string_view option, const std::string& pattern) {
  // Compiling recurses too.
  constexpr size_t kLongest = 1000;
  if (pattern.size() > kLongest) throw InputError("{} has at most {} characters", option, kLongest);
  try {
    const std::basic_regex<char, Traits> compiled(
        pattern, std::regex::ECMAScript | std::regex::nosubs | std::regex_constants::__polynomial);
    return [compiled](std::string_view name) { return std::regex_match(name.begin(), name.end(), compiled); };
  } catch (const std::regex_error& error) {
    const bool too_large = error.code() == std::regex_constants::error_space;
    const bool refers_back = error.code() == std::regex_constants::error_complexity;
    throw InputError("{} must be a regular expression, and {} is not: {}", option, Shown(pattern),
                     too_large     ? "its counts of repeats are too large"
                     : refers_back ? "back-references are not supported"
                                   : error.what());
  }
}

}  // namespace moulin::format
