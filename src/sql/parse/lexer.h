#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace moulin::sql {

enum class TokenKind : uint8_t { kWord, kQuotedName, kString, kNumber, kSymbol, kUnclosed, kEnd };

struct Token {
  TokenKind kind = TokenKind::kEnd;
  /// Without its quotes. A symbol is one character.
  std::string text;
  size_t begin = 0;
  size_t end = 0;
};

/// Splits SQL as DuckDB does, and takes `backticks` for quotes around a name. Comments give no token. A quote or
/// comment that is not closed gives kUnclosed. The last token is kEnd.
std::vector<Token> Lex(std::string_view sql);

/// One statement, without its semicolon.
struct Statement {
  std::string text;
  /// Where it starts in its script, from 1.
  int64_t line = 1;
  int64_t column = 1;
  /// What the client sent, if `text` was made from that.
  std::string as_sent;
};

/// Cuts a script into statements as it arrives. For one thread.
class StatementSplitter {
 public:
  /// Adds whole lines, and returns the statements that they complete.
  std::vector<Statement> Add(std::string_view lines);
  /// Returns a last statement that has no semicolon, if there is one.
  std::vector<Statement> Finish();
  /// Whether a statement has begun and not ended.
  bool Pending() const;

 private:
  void Skip(size_t bytes);

  std::string rest_;
  /// No semicolon and no open quote comes before this in `rest_`.
  size_t scanned_ = 0;
  int64_t line_ = 1;
  int64_t column_ = 1;
};

std::vector<Statement> SplitScript(std::string_view script);

}  // namespace moulin::sql
