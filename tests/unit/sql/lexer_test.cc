#include "sql/parse/lexer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace moulin::sql {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::IsEmpty;

TEST(Splitter, ASemicolonInsideQuotesOrCommentsEndsNothing) {
  EXPECT_THAT(SplitScript("a ';' \"b;\" `c;` $x$;$x$ E'\\';' /* ; /* ; */ ; */ d; -- e;\n  f"),
              ElementsAre(FieldsAre("a ';' \"b;\" `c;` $x$;$x$ E'\\';' /* ; /* ; */ ; */ d", 1, 1, ""),
                          FieldsAre("f", 2, 3, "")));
}

TEST(Splitter, EmptyStatementsAndAByteOrderMarkAreNoStatements) {
  EXPECT_THAT(SplitScript("\xEF\xBB\xBF;; -- only a comment\n"), IsEmpty());
}

TEST(Splitter, AStatementIsPendingUntilItsQuoteIsClosed) {
  StatementSplitter splitter;
  EXPECT_THAT(splitter.Add("SELECT 'a;\n"), IsEmpty());
  EXPECT_TRUE(splitter.Pending());
  EXPECT_THAT(splitter.Add("b';\n"), ElementsAre(FieldsAre("SELECT 'a;\nb'", 1, 1, "")));
  EXPECT_FALSE(splitter.Pending());
}

// In quadratic time, each of the next two would take minutes.

TEST(Splitter, AQuoteOrCommentOfManyLinesIsReadOnce) {
  for (const auto& [open, close] : {std::pair("'", "'"), {"E'", "'"}, {"\"", "\""}, {"$x$", "$x$"}, {"/*", "*/"}}) {
    const std::string line = "it''s \"\"so\"\"; /* $y$ */" + std::string(40, '.') + "\n";
    StatementSplitter splitter;
    splitter.Add(std::string("SELECT ") + open);
    for (int i = 0; i < 30'000; ++i) ASSERT_TRUE(splitter.Add(line).empty());
    EXPECT_EQ(splitter.Add(std::string(close) + ";\n").size(), 1);
  }
}

TEST(Splitter, ALongLineIsNotMovedForEachOfItsStatements) {
  EXPECT_THAT(SplitScript(std::string(200'000, ';') + "a;" + std::string(5'000'000, ' ')),
              ElementsAre(FieldsAre("a", 1, 200'001, "")));
}

}  // namespace
}  // namespace moulin::sql
