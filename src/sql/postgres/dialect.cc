#include "sql/postgres/dialect.h"

#include <ranges>
#include <set>

#include "common/format.h"
#include "common/text/text.h"
#include "sql/parse/lexer.h"
#include "sql/postgres/arrays.h"
#include "sql/postgres/catalog_query.h"
#include "sql/postgres/functions.h"
#include "sql/postgres/names.h"
#include "sql/postgres/relations.h"
#include "sql/postgres/types.h"

namespace moulin::sql {
namespace {

/// Rewrites what can be told from a few tokens, and hands the queries of the catalog on to be parsed.
class TokenRewriter {
 public:
  explicit TokenRewriter(const std::string& sql) : sql_(sql), tokens_(Lex(sql)), end_(tokens_.size() - 1) {}

  std::string Run() {
    const size_t start = StartOfWhatRunsOnce();
    for (size_t at = start; at < end_; ++at) Visit(at);
    if (!stopper_.empty() && drops_rows_) RefuseStop();
    if (edits_.empty() && signs_.empty()) return sql_;
    std::string result;
    size_t done = 0;
    for (size_t at = start; at < end_; ++at) {
      const auto sign = signs_.lower_bound(at);
      if (sign == signs_.end()) break;
      if (!StartsQuery(at) && !(at == start && Is(at, "("))) continue;
      const size_t end = EndOfBrackets(at);
      const auto rewritten =
          sign->first < end ? pg::RewriteCatalogQuery(Text(at, end, true), GreatestSign(at, end)) : std::nullopt;
      if (rewritten) {
        result += Text(done, at) + *rewritten + " ";
        done = end;
      }
      at = end - 1;
    }
    return result + Text(done, end_);
  }

 private:
  const Token& At(size_t at) const { return tokens_[std::min(at, end_)]; }

  /// Whether it is this symbol, or this word without quotes.
  bool Is(size_t at, std::string_view text) const {
    return (At(at).kind == TokenKind::kWord || At(at).kind == TokenKind::kSymbol) &&
           EqualsIgnoreCase(At(at).text, text);
  }
  bool IsAny(size_t at, std::initializer_list<std::string_view> texts) const {
    return std::ranges::any_of(texts, [&](std::string_view text) { return Is(at, text); });
  }
  /// In lower case. Empty if it is not a name.
  std::string NameAt(size_t at) const {
    return At(at).kind == TokenKind::kWord || At(at).kind == TokenKind::kQuotedName ? Lower(At(at).text) : "";
  }
  bool Touches(size_t at, std::initializer_list<std::string_view> symbols) const {
    return at < end_ && At(at).end == At(at + 1).begin && IsAny(at + 1, symbols);
  }
  bool FollowsCast(size_t at) const { return Is(at - 1, ":") && Is(at - 2, ":"); }

  bool StartsQuery(size_t at) const {
    if (Is(at, "WITH")) return !IsAny(at + 1, {"TIME", "ORDINALITY"});
    return Is(at, "SELECT") || ((at == 0 || Is(at - 1, "(")) && IsAny(at, {"VALUES", "TABLE", "FROM"}));
  }

  /// The bracket that closes those around `at`, or else the end.
  size_t EndOfBrackets(size_t at) const {
    if (ends_.empty()) {
      ends_.resize(end_ + 1, end_);
      std::vector<size_t> closing = {end_};
      for (size_t i = end_; i-- > 0;) {
        if (Is(i, ")")) closing.push_back(i);
        if (Is(i, "(") && closing.size() > 1) closing.pop_back();
        ends_[i] = closing.back();
      }
    }
    return ends_[std::min(at, end_)];
  }

  /// Before this, the text may be stored, and later be run in any session.
  size_t StartOfWhatRunsOnce() const {
    if (IsAny(0, {"SELECT", "WITH", "VALUES", "TABLE", "FROM", "(", "INSERT", "UPDATE", "DELETE", "MERGE"})) return 0;
    if (IsAny(0, {"EXPLAIN", "DESCRIBE"})) return 1;
    if (!Is(0, "CREATE")) return end_;
    size_t at = 1;
    while (IsAny(at, {"OR", "REPLACE", "TEMP", "TEMPORARY", "LOCAL", "UNLOGGED"})) ++at;
    if (!Is(at, "TABLE")) return end_;
    while (at < end_ && !Is(at, "AS")) at = Is(at, "(") ? EndOfBrackets(at + 1) : at + 1;
    return std::min(at + 1, end_);
  }

  /// Puts `text` in the place of `count` tokens.
  void Edit(size_t at, size_t count, const std::string& text) {
    for (size_t i = 0; i < count; ++i) edits_[at + i] = i == 0 ? text : "";
  }

  void Visit(size_t at) {
    const Token& token = At(at);
    if (token.kind == TokenKind::kSymbol)
      depth_ += Is(at, "(") || Is(at, "[") ? 1 : Is(at, ")") || Is(at, "]") ? -1 : 0;
    if (token.kind == TokenKind::kString) {
      ComparedArray(at);
      HexBytes(at);
    }
    const std::string name = NameAt(at);
    if (Is(at, "(") && Is(at - 1, "CAST")) casts_.insert(depth_);
    if (Is(at, ")")) casts_.erase(depth_ + 1);
    if (name.empty() || edits_.contains(at)) return;
    if (IsUnquotedColumn(at)) return Edit(at, 1, QuoteName(token.text));
    if (depth_ == 0 && IsAny(at, {"SELECT", "FROM", "WHERE", "GROUP", "ORDER"})) in_select_list_ = Is(at, "SELECT");
    if (depth_ == 0 && IsAny(at, {"LIMIT", "OFFSET", "FETCH", "HAVING", "QUALIFY", "FILTER"})) drops_rows_ = true;
    if (name == pg::kCatalogSchema && Is(at + 1, ".")) return Qualified(at);
    if (name == pg::kStandardSchema && Is(at + 1, ".")) signs_.emplace(at, pg::Sign::kMaybe);
    const bool is_qualified = Is(at - 1, ".") && edits_.contains(at - 1);
    const size_t first = is_qualified ? at - 2 : at;
    if (Is(first - 1, ".")) return;
    if ((name == "pg_temp" || name == pg::kTemporarySchema) && Is(at + 1, ".")) Edit(at, 1, "temp");
    if (pg::FindRelation(pg::kCatalogSchema, name) != nullptr || name == "pg_get_keywords")
      signs_.emplace(at, pg::Sign::kMaybe);
    if (FollowsCast(first) || (Is(first - 1, "AS") && casts_.contains(depth_))) {
      if (name == "oid") oid_types_.insert(at);
      if (name == "jsonb") Edit(at, 1, "JSON");
      if (name.starts_with("reg") || name == "name") signs_.emplace(at, pg::Sign::kMaybe);
    } else if (Is(at + 1, "(")) {
      Call(first, at, name);
    }
  }

  /// At `pg_catalog.`, which stays only before a relation.
  void Qualified(size_t at) {
    const size_t operator_end = Is(at - 2, "OPERATOR") && Is(at - 1, "(") ? EndOfBrackets(at) : end_;
    if (operator_end < end_) {
      Edit(at - 2, 4, " ");
      Edit(operator_end, 1, " ");
    } else if (Is(at - 1, "COLLATE")) {
      Edit(at - 1, 4, "");
    } else if (Is(at + 3, "(") || FollowsCast(at) || Is(at - 1, "AS") || At(at + 3).kind == TokenKind::kString) {
      if (Is(at - 1, ".")) return;
      Edit(at, 2, "");
    } else {
      signs_.emplace(at, pg::Sign::kMaybe);
      return;
    }
    signs_[at] = pg::Sign::kSure;
  }

  /// `first` is where the name starts, with its schema.
  void Call(size_t first, size_t at, const std::string& name) {
    if (pg::FindFunction(name) == nullptr || IsAny(first - 1, {"INTO", "TABLE", "AS", "WITH", "RECURSIVE"})) return;
    const size_t close = EndOfBrackets(at + 2);
    // A table's alias or a common table expression may have such a name, and then a list of columns.
    if (close == end_ || (name == "version" && close != at + 2) || (Is(close + 1, "AS") && Is(close + 2, "("))) return;
    Edit(at, 2, Formatted("{}({}{}", pg::kCallFunction, QuoteString(name), close == at + 2 ? "" : ", "));
    const bool is_column = depth_ == 0 && in_select_list_ && IsAny(first - 1, {"SELECT", ","});
    if (is_column && (close + 1 == end_ || IsAny(close + 1, {",", "FROM"}))) Edit(close, 1, ") AS " + QuoteName(name));
    signs_.emplace(at, pg::Sign::kFunction);
    if (name != "pg_cancel_backend" && name != "pg_terminate_backend") return;
    stopper_ = name;
    const bool is_counted = depth_ == 1 && in_select_list_ && Is(first - 1, "(") && Is(first - 2, "count") &&
                            IsAny(first - 3, {"SELECT", ","});
    if (!is_column && !is_counted) RefuseStop();
  }

  /// DuckDB computes a column for rows that a later step drops, and not at all if nothing reads it.
  [[noreturn]] void RefuseStop() const {
    throw InputError(sql_state::kNotSupported,
                     "here {0}() could stop other sessions than those chosen; choose them in a subquery, and call it "
                     "outside: SELECT {0}(pid) FROM (SELECT pid FROM pg_stat_activity WHERE ... LIMIT 1)",
                     stopper_);
  }

  /// `ANY('{a,b}')`, where nothing tells DuckDB that the string is a list, or of what.
  void ComparedArray(size_t at) {
    if (!Is(at - 1, "(") || !Is(at + 1, ")") || !IsAny(at - 2, {"ANY", "SOME", "ALL"})) return;
    std::vector<std::string> elements;
    try {
      for (const auto& element : ParseArray(At(at).text)) elements.push_back(element ? QuoteString(*element) : "NULL");
    } catch (const InputError&) {
      return;
    }
    const std::string list = Join(elements, ", ");
    const bool is_in = !Is(at - 2, "ALL") && Is(at - 3, "=") && !IsAny(at - 4, {"<", ">", "!", "="});
    const bool is_not_in =
        Is(at - 2, "ALL") && ((Is(at - 4, "<") && Is(at - 3, ">")) || (Is(at - 4, "!") && Is(at - 3, "=")));
    if (elements.empty() || (!is_in && !is_not_in)) return Edit(at, 1, "[" + list + "]");
    const size_t count = is_in ? 4 : 5;
    Edit(at + 1 - count, count, (is_in ? " IN (" : " NOT IN (") + list);
  }

  /// DuckDB would read only the first two digits of `'\x00ff'::bytea` as a byte.
  void HexBytes(size_t at) {
    const std::string& text = At(at).text;
    if (!text.starts_with("\\x") || text.find_first_not_of("0123456789abcdefABCDEF", 2) != std::string::npos ||
        text.size() % 2 != 0)
      return;
    const bool is_cast =
        (FollowsCast(at + 3) && Is(at + 3, "BYTEA")) || (Is(at + 1, "AS") && Is(at + 2, "BYTEA") && Is(at + 3, ")"));
    if (is_cast) Edit(at, 1, Formatted(" unhex({})", QuoteString(text.substr(2))));
  }

  /// Whether it is a word that only DuckDB reserves, where it can only be a column. Tools do not quote those.
  bool IsUnquotedColumn(size_t at) const {
    if (At(at).kind != TokenKind::kWord || !pg::IsReservedOnlyByDuckDb(At(at).text) || Is(at - 1, ".")) return false;
    return IsAny(at + 1, {",", ")", "=", "<", ">", "IS", "ASC", "DESC"}) ||
           (IsAny(at - 1, {"SELECT", ",", "BY"}) && (at + 1 == end_ || Is(at + 1, "FROM")));
  }

  pg::Sign GreatestSign(size_t begin, size_t end) const {
    return std::ranges::max(std::ranges::subrange(signs_.lower_bound(begin), signs_.lower_bound(end)) |
                            std::views::values);
  }

  /// A token as RewriteCatalogQuery wants it.
  std::string ForParser(size_t at, std::string raw) const {
    // DuckDB's parser would make it BIGINT.
    if (oid_types_.contains(at)) return kPostgresOidAlias;
    if (At(at).kind == TokenKind::kWord) return Lower(raw);
    if (At(at).kind == TokenKind::kQuotedName) return QuoteName(At(at).text);
    const bool is_match = Is(at, "~") && !Touches(at, {"~", "*"}) && !(Is(at - 1, "~") && Touches(at - 1, {"~"}));
    return is_match ? Formatted("{} ", pg::kMatchOperator) : std::move(raw);
  }

  /// The tokens in a range, edited, each with the space after it.
  std::string Text(size_t begin, size_t end, bool for_parser = false) const {
    std::string text = begin == 0 && end > 0 ? sql_.substr(0, At(0).begin) : "";
    for (size_t at = begin; at < end; ++at) {
      const Token& token = At(at);
      const std::string raw = sql_.substr(token.begin, token.end - token.begin);
      const auto edit = edits_.find(at);
      text += edit != edits_.end() ? edit->second : for_parser ? ForParser(at, raw) : raw;
      text += sql_.substr(token.end, At(at + 1).begin - token.end);
    }
    return text;
  }

  const std::string& sql_;
  std::vector<Token> tokens_;
  size_t end_;
  /// What EndOfBrackets gives, once it has been asked.
  mutable std::vector<size_t> ends_;
  std::map<size_t, std::string> edits_;
  /// The tokens that hint at a query of the catalog.
  std::map<size_t, pg::Sign> signs_;
  std::set<size_t> oid_types_;
  int depth_ = 0;
  /// The depths of the open brackets that follow CAST.
  std::set<int> casts_;
  bool in_select_list_ = false;
  /// The function by which it stops sessions, if it does.
  std::string stopper_;
  /// Whether the outermost query may drop a row after it has computed its columns.
  bool drops_rows_ = false;
};

}  // namespace

std::string FromPostgres(const std::string& sql) { return TokenRewriter(sql).Run(); }

}  // namespace moulin::sql
