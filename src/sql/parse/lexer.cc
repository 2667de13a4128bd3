#include "sql/parse/lexer.h"

#include <algorithm>
#include <cctype>

#include "common/error.h"

namespace moulin::sql {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool StartsWord(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0; }
bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool ContinuesWord(char c) { return StartsWord(c) || IsDigit(c) || c == '$'; }

class Lexer {
 public:
  Lexer(std::string_view sql, size_t start) : sql_(sql), at_(start) {}

  Token Next() {
    if (!SkipSpace()) return Rest(at_);
    const size_t begin = at_;
    if (at_ == sql_.size()) return {TokenKind::kEnd, "", begin, begin};
    const char c = sql_[at_];
    if (c == '\'') return Quoted(TokenKind::kString, begin, false);
    if (c == '"' || c == '`') return Quoted(TokenKind::kQuotedName, begin, false);
    if ((c == 'e' || c == 'E') && Peek(1) == '\'') {
      ++at_;
      return Quoted(TokenKind::kString, begin, true);
    }
    if (const size_t tag = DollarTagLength(); tag > 0) {
      const size_t close = sql_.find(sql_.substr(begin, tag), begin + tag);
      if (close == kNowhere) return Rest(begin);
      at_ = close + tag;
      return {TokenKind::kString, std::string(sql_.substr(begin + tag, close - begin - tag)), begin, at_};
    }
    TokenKind kind = TokenKind::kSymbol;
    ++at_;
    if (StartsWord(c)) {
      kind = TokenKind::kWord;
      while (ContinuesWord(Peek(0))) ++at_;
    } else if (IsDigit(c)) {
      kind = TokenKind::kNumber;
      while (IsDigit(Peek(0)) || Peek(0) == '.' || Peek(0) == '_') ++at_;
    }
    return {kind, std::string(sql_.substr(begin, at_ - begin)), begin, at_};
  }

 private:
  char Peek(size_t ahead) const { return at_ + ahead < sql_.size() ? sql_[at_ + ahead] : '\0'; }
  bool Sees(std::string_view text) const { return sql_.substr(at_).starts_with(text); }

  Token Rest(size_t begin) {
    at_ = sql_.size();
    return {TokenKind::kUnclosed, std::string(sql_.substr(begin, 20)), begin, at_};
  }

  /// False if it stops at a comment that never ends.
  bool SkipSpace() {
    while (true) {
      if (std::isspace(static_cast<unsigned char>(Peek(0))) != 0) {
        ++at_;
      } else if (Sees("\xEF\xBB\xBF")) {
        at_ += 3;
      } else if (Sees("--")) {
        at_ = std::min(sql_.find_first_of("\r\n", at_), sql_.size());
      } else if (!Sees("/*")) {
        return true;
      } else if (!SkipBlockComment()) {
        return false;
      }
    }
  }

  bool SkipBlockComment() {
    int depth = 0;
    for (size_t at = at_; at + 1 < sql_.size();) {
      const std::string_view pair = sql_.substr(at, 2);
      const int step = pair == "/*" ? 1 : pair == "*/" ? -1 : 0;
      depth += step;
      at += step == 0 ? 1 : 2;
      if (depth > 0) continue;
      at_ = at;
      return true;
    }
    return false;
  }

  size_t DollarTagLength() const {
    if (Peek(0) != '$' || IsDigit(Peek(1))) return 0;
    size_t length = 1;
    while (StartsWord(Peek(length)) || IsDigit(Peek(length))) ++length;
    return Peek(length) == '$' ? length + 1 : 0;
  }

  Token Quoted(TokenKind kind, size_t begin, bool backslashes) {
    const char quote = sql_[at_++];
    std::string text;
    while (at_ < sql_.size()) {
      const char c = sql_[at_++];
      if (c == '\\' && backslashes && at_ < sql_.size()) {
        const char escaped = sql_[at_++];
        text += escaped == 'n' ? '\n' : escaped == 't' ? '\t' : escaped == 'r' ? '\r' : escaped;
      } else if (c != quote) {
        text += c;
      } else if (Peek(0) == quote) {
        text += sql_[at_++];
      } else {
        return {kind, std::move(text), begin, at_};
      }
    }
    return Rest(begin);
  }

  std::string_view sql_;
  size_t at_;
};

/// Whether `open`, a quote or comment that is not closed, surely goes on past `lines`. It reads only the start of
/// `open`, so that a long string is not read again for each of its lines.
bool StaysOpen(std::string_view open, std::string_view lines) {
  if (!open.ends_with('\n')) return false;
  const size_t opening = open[0] == '$' ? open.find('$', 1) + 1 : open[0] == '/' || StartsWord(open[0]) ? 2 : 1;
  const std::string text = std::string(open.substr(0, opening)) + "\n" + std::string(lines);
  const Token token = Lexer(text, 0).Next();
  return token.kind == TokenKind::kUnclosed && token.begin == 0;
}

void Advance(std::string_view over, int64_t& line, int64_t& column) {
  for (const char c : over) {
    line += c == '\n' ? 1 : 0;
    column = c == '\n' ? 1 : column + 1;
  }
}

}  // namespace

std::vector<Token> Lex(std::string_view sql) {
  constexpr size_t kMostTokens = 2'000'000;
  Lexer lexer(sql, 0);
  std::vector<Token> tokens;
  do {
    if (tokens.size() > kMostTokens)
      throw InputError("a statement has at most 2,000,000 tokens; load many rows with COPY");
    tokens.push_back(lexer.Next());
  } while (tokens.back().kind != TokenKind::kEnd);
  return tokens;
}

void StatementSplitter::Skip(size_t bytes) {
  Advance(std::string_view(rest_).substr(0, bytes), line_, column_);
  rest_.erase(0, bytes);
  scanned_ = 0;
}

std::vector<Statement> StatementSplitter::Add(std::string_view lines) {
  const bool stays_open = StaysOpen(std::string_view(rest_).substr(scanned_), lines);
  rest_ += lines;
  if (stays_open) return {};

  std::vector<Statement> statements;
  const std::string_view text = rest_;
  // What is done is cut off once, at the end, as moving the rest for each statement would take quadratic time.
  size_t done = 0;
  for (Lexer lexer(text, scanned_);;) {
    const Token token = lexer.Next();
    scanned_ = token.begin;
    if (token.kind == TokenKind::kEnd || token.kind == TokenKind::kUnclosed) break;
    if (token.kind != TokenKind::kSymbol || token.text != ";") continue;
    const size_t start = Lexer(text, done).Next().begin;
    Advance(text.substr(done, start - done), line_, column_);
    if (start < token.begin) statements.push_back({rest_.substr(start, token.begin - start), line_, column_});
    Advance(text.substr(start, token.end - start), line_, column_);
    done = token.end;
  }
  rest_.erase(0, done);
  scanned_ -= done;
  return statements;
}

std::vector<Statement> StatementSplitter::Finish() {
  Skip(Lexer(rest_, 0).Next().begin);
  std::vector<Statement> statements;
  if (!rest_.empty()) statements.push_back({rest_, line_, column_});
  Skip(rest_.size());
  return statements;
}

bool StatementSplitter::Pending() const { return Lexer(rest_, 0).Next().kind != TokenKind::kEnd; }

std::vector<Statement> SplitScript(std::string_view script) {
  StatementSplitter splitter;
  std::vector<Statement> statements = splitter.Add(script);
  for (Statement& last : splitter.Finish()) statements.push_back(std::move(last));
  return statements;
}

}  // namespace moulin::sql
