#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace moulin::format {

/// Whether a whole name matches. Safe on any thread.
using NamePattern = std::function<bool(std::string_view name)>;

/// A user's regular expression, in ECMAScript's syntax without back-references. Matching does not backtrack, so a
/// pattern such as `(\w+_?)+` takes no longer than any other. Throws InputError, naming `option`.
NamePattern CompileNamePattern(std::string_view option, const std::string& pattern);

}  // namespace moulin::format
