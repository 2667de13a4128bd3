#include "server/postgres/command.h"

#include "common/text/text.h"

namespace moulin::server::postgres {
namespace {

using sql::TokenKind;
using sql::Tokens;

bool AcceptAny(Tokens& tokens, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return tokens.Accept(phrase); });
}

/// PostgreSQL folds a name without quotes.
std::string TakeFolded(Tokens& tokens) {
  const bool is_quoted = tokens.Peek().kind == TokenKind::kQuotedName;
  const std::string name = tokens.Name();
  return is_quoted ? name : Lower(name);
}

/// `prefix` starts the names of the settings that they are.
std::vector<Assignment> TakeModes(Tokens& tokens, const std::string& prefix) {
  std::vector<Assignment> modes;
  while (!tokens.AtEnd()) {
    if (tokens.Accept("ISOLATION LEVEL")) {
      std::string level = Lower(tokens.Name());
      if (level != "serializable") level += " " + Lower(tokens.Name());
      modes.push_back({prefix + "transaction_isolation", level, prefix.empty()});
    } else if (const bool only = tokens.Accept("READ ONLY"); only || tokens.Accept("READ WRITE")) {
      modes.push_back({prefix + "transaction_read_only", only ? "on" : "off", prefix.empty()});
    } else if (!AcceptAny(tokens, {",", "DEFERRABLE", "NOT DEFERRABLE"})) {
      tokens.Fail("ISOLATION LEVEL, READ ONLY or READ WRITE");
    }
  }
  return modes;
}

std::string TakeSettingName(Tokens& tokens) {
  if (tokens.Accept("TIME ZONE")) return "TimeZone";
  if (tokens.Accept("TRANSACTION ISOLATION LEVEL")) return "transaction_isolation";
  if (tokens.Accept("SESSION AUTHORIZATION")) return "session_authorization";
  const std::string name = Lower(Join(tokens.DottedName(), "."));
  return name == "names" ? "client_encoding" : name == "schema" ? "search_path" : name;
}

std::optional<std::string> TakeSettingValue(Tokens& tokens, const std::string& name) {
  if (tokens.Peek(1).kind == TokenKind::kEnd && AcceptAny(tokens, {"DEFAULT", "LOCAL"})) return std::nullopt;
  std::vector<std::string> items;
  do {
    const bool is_name = name == "search_path" && tokens.Peek().kind == TokenKind::kQuotedName;
    tokens.Accept("+");
    items.push_back(is_name ? QuoteName(tokens.Name()) : tokens.Value());
  } while (tokens.Accept(","));
  return Join(items, ", ");
}

/// Absent for DuckDB's own.
std::optional<ClientCommand> TakeSet(Tokens& tokens, bool resets) {
  if (tokens.Accept("SESSION CHARACTERISTICS AS TRANSACTION")) return SetCommand{TakeModes(tokens, "default_")};
  if (!resets && tokens.Accept("TRANSACTION")) return SetCommand{TakeModes(tokens, "")};
  const bool is_local = tokens.Accept("LOCAL");
  if (!tokens.Sees("SESSION AUTHORIZATION")) tokens.Accept("SESSION");
  if (AcceptAny(tokens, {"VARIABLE", "GLOBAL", "CALENDAR"})) return std::nullopt;
  const std::string tag = resets ? "RESET" : "SET";
  Assignment assignment{resets && tokens.Accept("ALL") ? "" : TakeSettingName(tokens), std::nullopt, is_local};
  if (!resets && !tokens.Accept("TO")) tokens.Accept("=");
  if (!resets) assignment.value = TakeSettingValue(tokens, assignment.name);
  if (assignment.name != "role" && assignment.name != "session_authorization") return SetCommand{{assignment}, tag};
  if (EqualsIgnoreCase(assignment.value.value_or("NONE"), "NONE")) return IdleCommand{tag};
  throw InputError(sql_state::kNotSupported,
                   "a session has all of its user's roles at once; to act as another user, log in as that");
}

DeclareCommand TakeDeclare(Tokens& tokens) {
  DeclareCommand declare{TakeFolded(tokens)};
  while (!tokens.Accept("CURSOR")) {
    declare.is_binary |= tokens.Sees("BINARY");
    if (!AcceptAny(tokens, {"BINARY", "ASENSITIVE", "INSENSITIVE", "NO SCROLL", "SCROLL"})) tokens.Fail("CURSOR");
  }
  declare.holds = tokens.Accept("WITH HOLD");
  tokens.Accept("WITHOUT HOLD");
  tokens.Expect("FOR");
  declare.query = tokens.Rest();
  return declare;
}

FetchCommand TakeFetch(Tokens& tokens, bool only_moves) {
  using enum FetchCommand::From;
  FetchCommand fetch{.only_moves = only_moves};
  // What stands last is the cursor's name, whatever word it is.
  const auto says = [&](std::string_view word) {
    return tokens.Peek(1).kind != TokenKind::kEnd && tokens.Accept(word);
  };
  if (says("FIRST")) {
    fetch.from = kAbsolute;
  } else if (!says("NEXT")) {
    fetch.from = says("ABSOLUTE") ? kAbsolute : says("RELATIVE") ? kRelative : kNext;
    says("FORWARD");
    if (says("BACKWARD") || says("PRIOR") || says("LAST") || says("-"))
      throw InputError(SqlState{"55000"}, "a cursor only goes forward; declare it again to read earlier rows");
    fetch.count = says("ALL") ? INT64_MAX : tokens.Peek().kind == TokenKind::kNumber ? tokens.Integer() : 1;
  }
  if (!says("FROM")) says("IN");
  fetch.cursor = TakeFolded(tokens);
  return fetch;
}

/// Absent unless the client is at one end of it.
std::optional<ClientCommand> TakeCopy(Tokens& tokens) {
  if (tokens.Sees("(")) {
    const size_t open = tokens.Position();
    tokens.SkipNested();
    const std::string query = tokens.TextSince(open);
    if (!tokens.Accept("TO STDOUT")) return std::nullopt;
    return CopyOutCommand{query.substr(1, query.size() - 2), CopyFormat::Take(tokens)};
  }
  if (!tokens.SeesName() || tokens.Sees("INTO")) return std::nullopt;
  std::vector<std::string> table = tokens.DottedName();
  std::vector<std::string> columns = tokens.Sees("(") ? tokens.NameList() : std::vector<std::string>();
  if (tokens.Accept("FROM STDIN")) return CopyInCommand{table, columns, CopyFormat::Take(tokens)};
  if (!tokens.Accept("TO STDOUT")) return std::nullopt;
  for (auto* names : {&table, &columns}) std::ranges::transform(*names, names->begin(), QuoteName);
  return CopyOutCommand{Formatted("SELECT {} FROM {}", columns.empty() ? "*" : Join(columns, ", "), Join(table, ".")),
                        CopyFormat::Take(tokens)};
}

std::string TagOf(Tokens& tokens) {
  const auto is_write = [&] {
    return std::ranges::any_of(std::array{"INSERT", "UPDATE", "DELETE", "MERGE"},
                               [&](const char* word) { return tokens.Sees(word); });
  };
  if (tokens.Sees("WITH")) {
    while (!tokens.AtEnd() && !is_write() && !tokens.Sees("SELECT") && !tokens.Sees("FROM")) tokens.SkipNested();
  }
  if (tokens.Peek().kind != TokenKind::kWord) return "SELECT";
  std::string tag = Upper(tokens.Take().text);
  if (tag == "TRUNCATE") return "TRUNCATE TABLE";
  if (tag == "FROM" || tag == "VALUES" || tag == "TABLE" || tag.ends_with("PIVOT")) return "SELECT";
  if (tag != "CREATE" && tag != "DROP" && tag != "ALTER" && tag != "REFRESH") return tag;
  while (AcceptAny(tokens, {"OR REPLACE", "TEMP", "TEMPORARY", "UNIQUE", "EXTERNAL", "STORAGE"})) {
  }
  if (tokens.Sees("MATERIALIZED") || tokens.Sees("DYNAMIC")) tag += " " + Upper(tokens.Take().text);
  return tokens.Peek().kind == TokenKind::kWord ? tag + " " + Upper(tokens.Peek().text) : tag;
}

std::optional<ClientCommand> TakeTransactionCommand(Tokens& tokens) {
  const bool begins = AcceptAny(tokens, {"BEGIN", "START"});
  const bool commits = !begins && AcceptAny(tokens, {"COMMIT", "END"});
  if (!begins && !commits && !AcceptAny(tokens, {"ROLLBACK", "ABORT"})) return std::nullopt;
  AcceptAny(tokens, {"TRANSACTION", "WORK"});
  if (begins) return BeginCommand{TakeModes(tokens, "")};
  if (tokens.Sees("TO")) return std::nullopt;
  tokens.Accept("AND NO CHAIN");
  return EndCommand{commits, tokens.Accept("AND CHAIN")};
}

std::optional<ClientCommand> TakeOwnCommand(Tokens& tokens, const std::string& sql) {
  if (tokens.AtEnd()) return EmptyCommand();
  if (const bool resets = tokens.Accept("RESET"); resets || tokens.Accept("SET")) return TakeSet(tokens, resets);
  if (tokens.Accept("SHOW")) {
    const std::string name = tokens.Peek().kind == TokenKind::kWord ? TakeSettingName(tokens) : "";
    return tokens.AtEnd() ? std::optional(ShowCommand{name, sql}) : std::nullopt;
  }
  if (tokens.Accept("DISCARD ALL")) return DiscardCommand();
  if (tokens.Accept("DISCARD PLANS")) return IdleCommand{"DISCARD PLANS"};
  if (tokens.Accept("UNLISTEN")) {
    tokens.Take();
    return IdleCommand{"UNLISTEN"};
  }
  if (AcceptAny(tokens, {"DEALLOCATE PREPARE", "DEALLOCATE"}))
    return DeallocateCommand{tokens.Accept("ALL") ? "" : TakeFolded(tokens)};
  if (tokens.Accept("CLOSE")) return CloseCommand{tokens.Accept("ALL") ? "" : TakeFolded(tokens)};
  if (tokens.Accept("DECLARE")) return TakeDeclare(tokens);
  if (const bool moves = tokens.Accept("MOVE"); moves || tokens.Accept("FETCH")) return TakeFetch(tokens, moves);
  return tokens.Accept("COPY") ? TakeCopy(tokens) : TakeTransactionCommand(tokens);
}

}  // namespace

ClientCommand ParseCommand(const sql::Statement& statement) {
  Tokens tokens(statement);
  if (std::optional<ClientCommand> own = TakeOwnCommand(tokens, statement.text)) {
    tokens.ExpectEnd();
    return std::move(*own);
  }
  tokens.Seek(0);
  return SqlCommand{statement.text, TagOf(tokens)};
}

}  // namespace moulin::server::postgres
