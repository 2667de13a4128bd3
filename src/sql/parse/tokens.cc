#include "sql/parse/tokens.h"

#include <algorithm>

#include "common/error.h"
#include "common/text/text.h"
#include "sql/parse/redaction.h"

namespace moulin::sql {

Tokens::Tokens(const Statement& statement) : statement_(statement), tokens_(Lex(statement.text)) {
  const auto unclosed = std::ranges::find(tokens_, TokenKind::kUnclosed, &Token::kind);
  if (unclosed == tokens_.end()) return;
  next_ = unclosed - tokens_.begin();
  Fail("this quote or comment to be closed");
}

const Token& Tokens::Peek(size_t ahead) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }

const Token& Tokens::Take() {
  if (AtEnd()) Fail("more");
  return tokens_[next_++];
}

size_t Tokens::Match(std::string_view phrase) const {
  for (size_t count = 0;; ++count) {
    const size_t space = phrase.find(' ');
    const Token& token = Peek(count);
    const bool bare = token.kind == TokenKind::kWord || token.kind == TokenKind::kSymbol;
    if (!bare || !EqualsIgnoreCase(token.text, phrase.substr(0, space))) return 0;
    if (space == std::string_view::npos) return count + 1;
    phrase.remove_prefix(space + 1);
  }
}

bool Tokens::Accept(std::string_view phrase) {
  const size_t count = Match(phrase);
  next_ += count;
  return count > 0;
}

void Tokens::Expect(std::string_view phrase) {
  if (!Accept(phrase)) Fail(phrase.size() == 1 ? QuoteString(phrase) : std::string(phrase));
}

void Tokens::ExpectEnd() const {
  if (!AtEnd()) Fail("the end of the statement");
}

void Tokens::Fail(std::string_view expected) const {
  const Token& token = Peek();
  const std::string_view before = std::string_view(statement_.text).substr(0, token.begin);
  const size_t newline = before.rfind('\n');
  const size_t column = newline == std::string_view::npos ? statement_.column + before.size() : before.size() - newline;
  constexpr size_t kMostShown = 40;
  std::string near = ", near " + QuoteString(ValidUtf8(token.text.substr(0, kMostShown)));
  if (MayShowSecrets(statement_.text)) near.clear();
  if (AtEnd()) near = ", at the end of the statement";
  throw InputError(sql_state::kSyntax, "syntax error at line {}, column {}{}: expected {}",
                   statement_.line + std::ranges::count(before, '\n'), column, near, expected);
}

std::string Tokens::Name() {
  if (!SeesName()) Fail("a name");
  return Take().text;
}

std::vector<std::string> Tokens::DottedName() {
  std::vector<std::string> parts = {Name()};
  while (Accept(".")) parts.push_back(Name());
  return parts;
}

std::vector<std::string> Tokens::NameList() {
  std::vector<std::string> names;
  if (Sees("( )")) {
    Take();
    Fail("a name");
  }
  List([&] { names.push_back(Name()); });
  return names;
}

std::string Tokens::String() {
  if (Peek().kind != TokenKind::kString && Peek().kind != TokenKind::kQuotedName) Fail("a string in quotes");
  return Take().text;
}

int64_t Tokens::Integer() {
  const auto number = Peek().kind == TokenKind::kNumber ? ParseInteger(Peek().text) : std::nullopt;
  if (!number) Fail("a whole number");
  Take();
  return *number;
}

std::string Tokens::Value() {
  const std::string sign = Accept("-") ? "-" : "";
  if (Peek().kind == TokenKind::kSymbol || AtEnd()) Fail("a value");
  return sign + Take().text;
}

Properties Tokens::PropertyList() {
  Properties properties;
  List([&] {
    const size_t start = next_;
    std::string key = Value();
    while (Sees(".") || Sees("-")) {
      key += Take().text;
      key += Value();
    }
    if (properties.contains(key)) {
      Seek(start);
      Fail("each name only once");
    }
    if (!Accept("=") && Peek().kind != TokenKind::kString) Fail("'='");
    properties[key] = Value();
  });
  return properties;
}

void Tokens::SkipNested() {
  int depth = 0;
  do {
    if (AtEnd()) Fail(depth > 0 ? "a closing bracket" : "more");
    if (Sees("(") || Sees("[") || Sees("{")) ++depth;
    if (Sees(")") || Sees("]") || Sees("}")) --depth;
    Take();
  } while (depth > 0);
}

std::string Tokens::Expression(const std::vector<std::string_view>& until) {
  const size_t start = next_;
  const auto ends = [&] { return AtEnd() || Sees(",") || Sees(")"); };
  if (ends()) Fail("an expression");
  do {
    SkipNested();
  } while (!ends() && std::ranges::none_of(until, [&](std::string_view phrase) { return Sees(phrase); }));
  return TextSince(start);
}

std::string Tokens::TextSince(size_t position) const {
  if (position >= next_) return "";
  return statement_.text.substr(tokens_[position].begin, tokens_[next_ - 1].end - tokens_[position].begin);
}

std::string Tokens::Rest() {
  if (AtEnd()) Fail("more");
  const size_t start = std::exchange(next_, tokens_.size() - 1);
  return TextSince(start);
}

}  // namespace moulin::sql
