#include "format/cdc/mysql_statement.h"

#include <algorithm>
#include <span>

#include "common/text/text.h"
#include "format/bytes/characters.h"
#include "format/cdc/mysql_type.h"

namespace moulin::format {
namespace {

struct Token {
  enum class Sort : uint8_t { kWord, kName, kString, kSymbol };

  Sort sort = Sort::kSymbol;
  /// Without its quotes and escapes.
  std::string text;

  bool Is(std::string_view word) const {
    return sort != Sort::kName && sort != Sort::kString && EqualsIgnoreCase(text, word);
  }
  bool IsOneOf(std::initializer_list<std::string_view> words) const {
    return std::ranges::any_of(words, [&](std::string_view word) { return Is(word); });
  }
};

using Tokens = std::span<const Token>;

std::string TakeQuoted(std::string_view& sql) {
  constexpr std::string_view kEscapes = "0bnrtZ";
  constexpr std::string_view kMeanings("\0\b\n\r\t\x1a", kEscapes.size());
  const char quote = sql.front();
  std::string text;
  size_t at = 1;
  for (; at < sql.size(); ++at) {
    const bool is_doubled = sql[at] == quote && at + 1 < sql.size() && sql[at + 1] == quote;
    if (sql[at] == quote && !is_doubled) break;
    const bool is_escape = sql[at] == '\\' && quote != '`' && at + 1 < sql.size();
    if (is_doubled || is_escape) ++at;
    const size_t escape = is_escape ? kEscapes.find(sql[at]) : std::string_view::npos;
    text += escape == std::string_view::npos ? sql[at] : kMeanings[escape];
  }
  sql.remove_prefix(std::min(at + 1, sql.size()));
  return text;
}

std::vector<Token> Tokenized(std::string_view sql) {
  std::vector<Token> tokens;
  const auto skip_past = [&](std::string_view end) {
    const size_t at = sql.find(end);
    sql.remove_prefix(at == std::string_view::npos ? sql.size() : at + end.size());
  };
  const auto is_in_word = [](char c) { return IsLetter(c) || IsDigit(c) || c == '_' || c == '$' || (c & 0x80) != 0; };
  while (!(sql = Strip(sql)).empty()) {
    const char first = sql.front();
    if (Consume(sql, "/*")) {
      skip_past("*/");
    } else if (Consume(sql, "-- ") || Consume(sql, "#")) {
      skip_past("\n");
    } else if (first == '\'' || first == '"' || first == '`') {
      tokens.push_back({first == '`' ? Token::Sort::kName : Token::Sort::kString, TakeQuoted(sql)});
    } else {
      const size_t size = std::ranges::find_if_not(sql, is_in_word) - sql.begin();
      tokens.push_back({size > 0 ? Token::Sort::kWord : Token::Sort::kSymbol,
                        std::string(sql.substr(0, std::max<size_t>(size, 1)))});
      sql.remove_prefix(tokens.back().text.size());
    }
  }
  return tokens;
}

/// Takes the words if they are all next.
bool Accept(Tokens& tokens, std::initializer_list<std::string_view> words) {
  const auto is = [](const Token& token, std::string_view word) { return token.Is(word); };
  if (tokens.size() < words.size() || !std::ranges::equal(tokens.first(words.size()), words, is)) return false;
  tokens = tokens.subspan(words.size());
  return true;
}

std::string TakeText(Tokens& tokens) {
  if (tokens.empty()) return "";
  return std::exchange(tokens, tokens.subspan(1)).front().text;
}

std::string TakeTableName(Tokens& tokens) {
  std::string name = TakeText(tokens);
  while (Accept(tokens, {"."})) name = TakeText(tokens);
  return name;
}

/// Up to a comma or a closing parenthesis that is in none of its own, which it takes too.
Tokens TakeClause(Tokens& tokens) {
  size_t size = 0;
  for (int depth = 0; size < tokens.size() && (depth > 0 || !tokens[size].IsOneOf({",", ")", ";"})); ++size) {
    depth += (tokens[size].Is("(") ? 1 : 0) - (tokens[size].Is(")") ? 1 : 0);
  }
  return std::exchange(tokens, tokens.subspan(std::min(size + 1, tokens.size()))).first(size);
}

/// Nothing for an expression.
std::optional<GivenValue> TakeDefault(Tokens& tokens) {
  if (Accept(tokens, {"null"})) return GivenValue();
  if (Accept(tokens, {"true"})) return GivenValue{CellKind::kNumber, "1"};
  if (Accept(tokens, {"false"})) return GivenValue{CellKind::kNumber, "0"};
  // A string may name its character set.
  if (tokens.size() > 1 && tokens[0].text.starts_with('_') && tokens[1].sort == Token::Sort::kString) TakeText(tokens);
  if (!tokens.empty() && tokens.front().sort == Token::Sort::kString) {
    std::string text = TakeText(tokens);
    return text.starts_with("0000-00-00") ? GivenValue() : GivenValue{CellKind::kText, std::move(text)};
  }
  if (tokens.size() > 1 && tokens[0].Is("b") && (tokens[1].text == "0" || tokens[1].text == "1")) {
    return GivenValue{CellKind::kNumber, tokens[1].text};
  }
  std::string number = Accept(tokens, {"-"}) ? "-" : "";
  number += TakeText(tokens);
  if (Accept(tokens, {"."})) number += "." + TakeText(tokens);
  const bool is_number = !number.empty() && number.find_first_not_of("-.0123456789") == std::string::npos;
  return is_number ? std::optional(GivenValue{CellKind::kNumber, number}) : std::nullopt;
}

/// What MySQL gives the old rows in a new column that is NOT NULL and has no default.
std::optional<GivenValue> ImplicitValue(const MysqlType& type) {
  using enum iceberg::TypeId;
  if (!type.Stated() || type.Stated()->is_json || type.HasLabels()) return std::nullopt;
  const iceberg::TypeId id = type.Stated()->type.id;
  if (id == kDate || id == kTimestamp) return GivenValue();
  if (id == kString || id == kBinary) return GivenValue{CellKind::kText, ""};
  return GivenValue{CellKind::kNumber, "0"};
}

SourceColumn ColumnOf(Tokens tokens) {
  SourceColumn column{TakeText(tokens)};
  column.type = TakeText(tokens);
  if (Accept(tokens, {"("})) {
    column.type += '(';
    while (!tokens.empty() && !Accept(tokens, {")"})) column.type += TakeText(tokens);
    column.type += ')';
  }
  if (Accept(tokens, {"unsigned"})) column.type += " unsigned";
  const MysqlType type(column.type);
  if (type.Stated()) std::tie(column.stated, column.is_json) = std::tie(type.Stated()->type, type.Stated()->is_json);
  bool has_default = false;
  while (!tokens.empty()) {
    if (Accept(tokens, {"default"})) {
      column.old_value = TakeDefault(tokens);
      has_default = true;
    } else if (Accept(tokens, {"auto_increment"}) || Accept(tokens, {"as", "("})) {
      column.old_value.reset();
      break;
    } else if (Accept(tokens, {"not", "null"})) {
      if (!has_default) column.old_value = ImplicitValue(type);
    } else {
      TakeText(tokens);
    }
  }
  return column;
}

void ReadClause(Tokens clause, MysqlStatement& statement) {
  if (clause.size() < 2) return;
  const Token& verb = clause.front();
  clause = clause.subspan(1);
  if (clause.front().Is("partition")) {
    statement.removes_partitions = statement.removes_partitions || verb.IsOneOf({"drop", "truncate", "exchange"});
    return;
  }
  const bool says_column = Accept(clause, {"column"});
  if (!Accept(clause, {"if", "exists"})) Accept(clause, {"if", "not", "exists"});
  if (clause.empty()) return;
  const bool is_other =
      !says_column && clause.front().IsOneOf({"index", "key", "primary", "foreign", "constraint", "check", "unique",
                                              "fulltext", "spatial", "period", "system"});
  if (is_other) return;
  if (verb.Is("drop")) {
    statement.events.push_back({.kind = SourceEvent::Kind::kDropColumn, .columns = {{TakeText(clause)}}});
  } else if (verb.Is("change") || (verb.Is("rename") && says_column)) {
    const std::string from = TakeText(clause);
    if (verb.Is("rename")) Accept(clause, {"to"});
    statement.events.push_back({.kind = SourceEvent::Kind::kRenameColumn, .columns = {{from}, {TakeText(clause)}}});
  } else if (verb.Is("rename")) {
    if (!Accept(clause, {"to"})) Accept(clause, {"as"});
    statement.renames.emplace_back(statement.table, TakeTableName(clause));
  } else if (verb.Is("add")) {
    Accept(clause, {"("});
    while (!clause.empty()) {
      const Tokens definition = TakeClause(clause);
      if (definition.size() > 1)
        statement.events.push_back({.kind = SourceEvent::Kind::kAddColumn, .columns = {ColumnOf(definition)}});
    }
  }
}

}  // namespace

MysqlStatement ReadStatement(std::string_view sql) {
  const std::vector<Token> all = Tokenized(sql);
  Tokens tokens = all;
  MysqlStatement statement;
  if (Accept(tokens, {"rename", "table"}) || Accept(tokens, {"rename", "tables"})) {
    while (!tokens.empty()) {
      Tokens clause = TakeClause(tokens);
      const std::string from = TakeTableName(clause);
      if (Accept(clause, {"to"})) statement.renames.emplace_back(from, TakeTableName(clause));
    }
    return statement;
  }
  if (Accept(tokens, {"truncate"})) {
    Accept(tokens, {"table"});
    statement.events.push_back({SourceEvent::Kind::kTruncate});
  } else if (Accept(tokens, {"drop", "table"})) {
    Accept(tokens, {"if", "exists"});
    statement.events.push_back({SourceEvent::Kind::kDropTable});
  } else if (!Accept(tokens, {"alter", "table"}) && !Accept(tokens, {"alter", "ignore", "table"}) &&
             !Accept(tokens, {"alter", "online", "table"})) {
    return statement;
  }
  statement.table = TakeTableName(tokens);
  if (!all.front().Is("alter")) return statement;
  while (!tokens.empty()) ReadClause(TakeClause(tokens), statement);
  return statement;
}

}  // namespace moulin::format
