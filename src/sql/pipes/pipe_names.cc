#include "sql/pipes/pipe_names.h"

#include <algorithm>
#include <array>

#include "common/text/text.h"
#include "connector/pipe.h"
#include "connector/sink.h"
#include "sql/parse/tokens.h"
#include "sql/state/statement_state.h"
#include "sql/state/view.h"

namespace moulin::sql {
namespace {

using catalog::Name;
using catalog::ObjectKind;

constexpr std::array kBeforeRelations = {"FROM",    "JOIN",     "USING",     "INTO", "TABLE",
                                         "UNPIVOT", "DESCRIBE", "SUMMARIZE", "PIVOT"};
constexpr std::array kAfterRelations = {"SELECT", "WHERE",  "GROUP", "HAVING", "QUALIFY",      "WINDOW",
                                        "ORDER",  "VALUES", "WITH",  "SET",    "WHEN MATCHED", "WHEN NOT MATCHED"};
constexpr std::array kCallsWithName = {"read_stream (",  "table_changes (", "stream_has_data (",
                                       "load_history (", "load_errors (",   "query_table ("};

bool AcceptAny(Tokens& tokens, const auto& phrases) {
  return std::ranges::any_of(phrases, [&](const char* phrase) { return tokens.Accept(phrase); });
}

Name NameOf(std::vector<std::string> parts, const std::string& database) {
  if (parts.size() > 1 && EqualsIgnoreCase(parts.front(), kWorkspace)) parts.erase(parts.begin());
  return {parts.size() > 1 ? parts.front() : database, parts.back().substr(0, parts.back().find('$'))};
}

/// A dotted name, which may be followed by `.*`.
std::vector<std::string> TakeParts(Tokens& tokens) {
  std::vector<std::string> parts = {tokens.Name()};
  while (tokens.Accept(".") && tokens.SeesName()) parts.push_back(tokens.Name());
  return parts;
}

std::vector<std::string> PartsOfText(const std::string& text) {
  if (text.find_first_of("\"`") == std::string::npos) return Split(text, '.');
  const Statement statement{text};
  Tokens tokens(statement);
  return tokens.SeesName() ? TakeParts(tokens) : std::vector<std::string>();
}

bool Has(const std::vector<Name>& names, const Name& name) {
  return std::ranges::any_of(names, [&](const Name& other) { return table::SameName(other, name); });
}

bool Mentions(const std::string& sql, const std::string& word) {
  return std::ranges::any_of(Lex(sql), [&](const Token& token) {
    return (token.kind == TokenKind::kWord || token.kind == TokenKind::kQuotedName) &&
           EqualsIgnoreCase(token.text, word);
  });
}

std::string SqlOf(const connector::PipeState& state) {
  return state.sink_type == connector::kTableSink ? state.statement : state.query;
}

bool IsStreamOn(table::Transaction& transaction, const Name& name, const table::Table& table) {
  const auto record = transaction.GetObjects().Find(ObjectKind::kStream, name);
  return record && stream::Stream::From(*record).state.table == table.record.id;
}

bool MayNameColumn(table::Transaction& transaction, const connector::Pipe& pipe, const table::Table& table,
                   const std::string& column) {
  const std::string sql = SqlOf(pipe.state);
  bool mentioned = Mentions(sql, column);
  bool reached = pipe.Loads() && table::SameName(CopyOf(transaction, pipe).table, table.record.name);
  if (reached) {
    mentioned |= std::ranges::any_of(pipe.state.columns, [&](const auto& x) { return EqualsIgnoreCase(x, column); });
  }
  for (const Name& name : RelationsReachedBy(transaction, sql, pipe.state.database)) {
    reached |= table::SameName(name, table.record.name) || IsStreamOn(transaction, name, table);
    const auto view = transaction.GetObjects().Find(ObjectKind::kView, name);
    mentioned |= view && Mentions(View::From(*view).query, column);
  }
  return reached && mentioned;
}

}  // namespace

std::vector<Name> RelationsNamedIn(const std::string& sql, const std::string& database) {
  const Statement statement{sql};
  Tokens tokens(statement);
  std::vector<Name> names;
  // For each open bracket, whether a comma in it is followed by a relation.
  std::vector<bool> listing = {false};
  for (bool next_is_relation = false; !tokens.AtEnd();) {
    const bool is_relation = std::exchange(next_is_relation, false);
    if (tokens.Accept("DISTINCT FROM") && !tokens.AtEnd()) continue;
    if (AcceptAny(tokens, kCallsWithName)) {
      listing.push_back(false);
      const std::vector<std::string> parts = PartsOfText(tokens.Peek().text);
      if (!parts.empty()) names.push_back(NameOf(parts, database));
    } else if (tokens.Accept("USING (")) {
      listing.push_back(false);
    } else if (AcceptAny(tokens, kBeforeRelations)) {
      listing.back() = next_is_relation = true;
    } else if (AcceptAny(tokens, kAfterRelations)) {
      listing.back() = false;
    } else if (AcceptAny(tokens, std::array{"(", "[", "{"})) {
      listing.push_back(next_is_relation = is_relation);
    } else if (AcceptAny(tokens, std::array{")", "]", "}"})) {
      if (listing.size() > 1) listing.pop_back();
    } else if (tokens.Accept(",")) {
      next_is_relation = listing.back();
    } else if (tokens.SeesName()) {
      const std::vector<std::string> parts = TakeParts(tokens);
      // DuckDB takes `alias: table`.
      next_is_relation = is_relation && tokens.Accept(":");
      if (is_relation && !next_is_relation) names.push_back(NameOf(parts, database));
    } else if (!tokens.AtEnd()) {
      const Token& token = tokens.Take();
      if (is_relation && token.kind == TokenKind::kString) names.push_back(NameOf({token.text}, database));
    }
  }
  return names;
}

std::vector<Name> RelationsReachedBy(table::Transaction& transaction, const std::string& sql,
                                     const std::string& database) {
  std::vector<Name> names = RelationsNamedIn(sql, database);
  for (size_t i = 0; i < names.size(); ++i) {
    const auto view = transaction.GetObjects().Find(ObjectKind::kView, names[i]);
    if (!view) continue;
    // A view's names are looked up in its own database, and then in the session's.
    for (const std::string& searched : {view->name.db, database}) {
      for (Name& name : RelationsNamedIn(View::From(*view).query, searched)) {
        if (!Has(names, name)) names.push_back(std::move(name));
      }
    }
  }
  return names;
}

void CheckMayRename(table::Transaction& transaction, const Name& name) {
  for (const connector::Pipe& pipe : connector::AllPipes(transaction)) {
    if (!Has(RelationsReachedBy(transaction, SqlOf(pipe.state), pipe.state.database), name)) continue;
    throw InputError(
        "{} cannot be renamed, as the SQL of pipe {} names it; drop the pipe, and create it again afterwards",
        name.ToString(), pipe.Name());
  }
}

void CheckMayRenameColumn(table::Transaction& transaction, const table::Table& table, const std::string& column) {
  const columnar::Fields key = table.definition.KeyColumns();
  for (const connector::Pipe& pipe : connector::AllPipes(transaction)) {
    if (!pipe.Loads() && SinkOf(pipe.state).routes_by_key && iceberg::FindField(key, column) != nullptr &&
        IsStreamOn(transaction, pipe.state.input, table)) {
      throw InputError(
          "column '{}' of {} cannot be renamed, as its name is in the keys of the messages that pipe {} writes, which "
          "pick their partitions; drop the pipe, and create it again afterwards on a new topic",
          column, table.Name(), pipe.Name());
    }
    if (!MayNameColumn(transaction, pipe, table, column)) continue;
    throw InputError(
        "column '{}' of {} cannot be renamed, as the SQL of pipe {} names it; drop the pipe, and create it again "
        "afterwards",
        column, table.Name(), pipe.Name());
  }
}

}  // namespace moulin::sql
