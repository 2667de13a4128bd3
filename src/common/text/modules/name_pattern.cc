#include "common/text/name_pattern.h"

#include <re2/re2.h>
#include <algorithm>
#include <memory>
#include <vector>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin {
namespace {

/// A pattern that a name, or its start, has to match or not to match.
struct Condition {
  std::shared_ptr<const RE2> regex;
  RE2::Anchor anchor = RE2::ANCHOR_BOTH;
  bool wanted = true;
};

/// The place of the first of `signs` that is not escaped, in a class or in a group. The pattern's size if none is.
size_t FindOutside(std::string_view pattern, std::string_view signs) {
  int depth = 0;
  bool in_class = false;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    if (c == '\\') {
      ++at;
    } else if (in_class || c == '[') {
      in_class = c != ']';
    } else if (depth == 0 && signs.find(c) != std::string_view::npos) {
      return at;
    } else {
      depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    }
  }
  return pattern.size();
}

class PatternCompiler {
 public:
  PatternCompiler(std::string_view option, const std::string& pattern) : option_(option), pattern_(pattern) {}

  /// A name matches if it meets all the conditions of any one alternative.
  std::vector<std::vector<Condition>> Alternatives() const {
    if (const auto whole = Parsed(pattern_); whole->error_code() != RE2::ErrorBadPerlOp) return {{{Checked(whole)}}};
    std::vector<std::vector<Condition>> alternatives;
    for (size_t start = 0, size = 0; start <= pattern_.size(); start += size + 1) {
      size = FindOutside(pattern_.substr(start), "|");
      alternatives.push_back(ConditionsOf(pattern_.substr(start, size)));
    }
    return alternatives;
  }

 private:
  /// RE2 has no lookaheads, but one at the start is a second pattern on the same name.
  std::vector<Condition> ConditionsOf(std::string_view rest) const {
    std::vector<Condition> conditions;
    if (rest.starts_with("^(?")) rest.remove_prefix(1);
    while (rest.starts_with("(?!") || rest.starts_with("(?=")) {
      const std::string_view inside = rest.substr(3, FindOutside(rest.substr(3), ")"));
      if (3 + inside.size() == rest.size()) break;
      conditions.push_back({Checked(Parsed(inside)), RE2::ANCHOR_START, rest[2] == '='});
      rest.remove_prefix(inside.size() + 4);
    }
    conditions.push_back({Checked(Parsed(rest))});
    return conditions;
  }

  static std::shared_ptr<const RE2> Parsed(std::string_view text) {
    return std::make_shared<RE2>(std::string(text), RE2::Quiet);
  }

  std::shared_ptr<const RE2> Checked(std::shared_ptr<const RE2> regex) const {
    if (regex->ok()) return regex;
    std::string reason = OnOneLine(regex->error());
    const RE2::ErrorCode code = regex->error_code();
    if (code == RE2::ErrorRepeatSize || code == RE2::ErrorPatternTooLarge) {
      reason = "its counts of repeats are too large";
    }
    if (code == RE2::ErrorBadPerlOp) reason += "; a lookahead works only at the very start, as in (?!.*tmp).*";
    if (code == RE2::ErrorBadEscape) reason += "; back-references are not supported, and a character's code is \\x{e9}";
    throw InputError("{} must be a regular expression, and {} is not: {}", option_, QuoteString(OnOneLine(pattern_)),
                     reason);
  }

  std::string_view option_;
  std::string_view pattern_;
};

NamePattern Compiled(std::string_view option, const std::string& pattern) {
  return [alternatives = PatternCompiler(option, pattern).Alternatives()](std::string_view name) {
    // No pattern would match a byte that is no character, not even `.*`.
    const std::string text = ValidUtf8(name);
    const auto is_met = [&](const Condition& condition) {
      return condition.regex->Match(text, 0, text.size(), condition.anchor, nullptr, 0) == condition.wanted;
    };
    return std::ranges::any_of(alternatives, [&](const auto& all) { return std::ranges::all_of(all, is_met); });
  };
}

}  // namespace
}  // namespace moulin

void MoulinCompileNamePattern(std::string_view option, const std::string& pattern, moulin::NamePattern& compiled) {
  compiled = moulin::Compiled(option, pattern);
}
