#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/text/properties.h"
#include "sql/parse/lexer.h"

namespace moulin::sql {

/// A cursor over a statement's tokens, for parsing our own statements. A `phrase` is keywords or symbols with spaces
/// between them, and matches in any case. What does not parse throws an InputError with its line and column.
class Tokens {
 public:
  /// `statement` must outlive this.
  explicit Tokens(const Statement& statement);

  const Token& Peek(size_t ahead = 0) const;
  const Token& Take();
  bool AtEnd() const { return Peek().kind == TokenKind::kEnd; }
  size_t Position() const { return next_; }
  void Seek(size_t position) { next_ = position; }

  bool Sees(std::string_view phrase) const { return Match(phrase) > 0; }
  bool Accept(std::string_view phrase);
  void Expect(std::string_view phrase);
  void ExpectEnd() const;
  [[noreturn]] void Fail(std::string_view expected) const;

  bool SeesName() const { return Peek().kind == TokenKind::kWord || Peek().kind == TokenKind::kQuotedName; }
  std::string Name();
  /// Names with dots between them.
  std::vector<std::string> DottedName();
  /// `(a, b, c)`
  std::vector<std::string> NameList();
  /// In single or double quotes.
  std::string String();
  int64_t Integer();
  /// A string, word or number.
  std::string Value();
  /// `('k' = 'v', ...)`, where keys may also be bare and dotted.
  Properties PropertyList();

  /// Calls `item` for each entry of a list in parentheses.
  template <typename Item>
  void List(const Item& item) {
    Expect("(");
    while (!Accept(")")) {
      item();
      if (!Sees(")") && !Accept(",")) Fail("',' or ')'");
    }
  }

  /// Passes one token, or all that is inside the brackets that it opens.
  void SkipNested();
  /// Passes an expression, up to one of the phrases or to a comma or bracket that is not its own, and returns it.
  std::string Expression(const std::vector<std::string_view>& until = {});
  /// The statement's own text from the token at `position` up to the next token.
  std::string TextSince(size_t position) const;
  /// Passes all that is left, and returns it.
  std::string Rest();

 private:
  /// How many tokens match. Zero unless all of the phrase does.
  size_t Match(std::string_view phrase) const;

  const Statement& statement_;
  std::vector<Token> tokens_;
  size_t next_ = 0;
};

}  // namespace moulin::sql
