#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace moulin {

/// Whether a whole name matches. Safe on any thread.
using NamePattern = std::function<bool(std::string_view name)>;

/// A regular expression in the syntax of RE2, which SQL's functions use too. It may also start with lookaheads, as in
/// `(?!tmp_).*`. Matching takes time in proportion to the name's length. Throws InputError, naming `option`.
NamePattern CompileNamePattern(std::string_view option, const std::string& pattern);

}  // namespace moulin

/// The module "regex". RE2 brings dozens of Abseil's libraries, which would slow every start.
extern "C" void MoulinCompileNamePattern(std::string_view option, const std::string& pattern,
                                         moulin::NamePattern& compiled);
