#include "common/text/name_pattern.h"

#include <gmock/gmock.h>

#include "common/error.h"

namespace moulin {
namespace {

bool NameMatches(const std::string& pattern, std::string_view name) {
  return CompileNamePattern("REGEXP", pattern)(name);
}

auto IsRefusedWith(const std::string& text) { return testing::ThrowsMessage<InputError>(testing::HasSubstr(text)); }

TEST(NamePattern, MatchesWholeNamesByTheirCharacters) {
  EXPECT_TRUE(NameMatches(R"(day=\d+/.*\.csv)", "day=10/a.csv"));
  EXPECT_FALSE(NameMatches("a", "ab"));
  EXPECT_TRUE(NameMatches("caf.[.]csv", "café.csv"));
  EXPECT_TRUE(NameMatches("(?i)a|b", "B"));
}

TEST(NamePattern, ANameThatIsNotUtf8IsNotLeftOut) { EXPECT_TRUE(NameMatches(".*[.]csv", "caf\xE9.csv")); }

TEST(NamePattern, LookaheadsAtTheStartHoldForTheirOwnAlternative) {
  EXPECT_TRUE(NameMatches("^(?!.*_bak$)(?=o).*", "orders"));
  EXPECT_FALSE(NameMatches("^(?!.*_bak$)(?=o).*", "orders_bak"));
  EXPECT_FALSE(NameMatches("^(?!.*_bak$)(?=o).*", "lines"));
  EXPECT_FALSE(NameMatches("(?!(tmp|old)[_)]).*|tmp_kept", "old_a"));
  EXPECT_TRUE(NameMatches("(?!(tmp|old)[_)]).*|tmp_kept", "tmp_kept"));
}

TEST(NamePattern, WhatItCannotMatchIsRefusedWithTheRemedy) {
  EXPECT_THAT([] { NameMatches("a(?!b).*", ""); }, IsRefusedWith("only at the very start"));
  EXPECT_THAT([] { NameMatches("(?!a", ""); }, IsRefusedWith("must be a regular expression"));
  EXPECT_THAT([] { NameMatches(R"((a)\1)", ""); }, IsRefusedWith("back-references"));
}

}  // namespace
}  // namespace moulin
