#include "sql/state/named_relations.h"

#include <algorithm>
#include <array>

#include "common/text/text.h"
#include "sql/parse/tokens.h"
#include "sql/state/statement_state.h"
#include "sql/state/view.h"

namespace moulin::sql {
namespace {

using catalog::Name;

constexpr std::array kBeforeRelations = {"FROM",    "JOIN",     "USING",     "INTO", "TABLE",
                                         "UNPIVOT", "DESCRIBE", "SUMMARIZE", "PIVOT"};
constexpr std::array kAfterRelations = {"SELECT", "WHERE",  "GROUP", "HAVING", "QUALIFY",      "WINDOW",
                                        "ORDER",  "VALUES", "WITH",  "SET",    "WHEN MATCHED", "WHEN NOT MATCHED"};
constexpr std::array kCallsWithName = {"read_stream (",  "table_changes (", "stream_has_data (",
                                       "load_history (", "load_errors (",   "query_table ("};

bool AcceptAny(Tokens& tokens, const auto& phrases) {
  return std::ranges::any_of(phrases, [&](const char* phrase) { return tokens.Accept(phrase); });
}

Name RelationNameOf(std::vector<std::string> parts, const std::string& database) {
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
      if (!parts.empty()) names.push_back(RelationNameOf(parts, database));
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
      if (is_relation && !next_is_relation) names.push_back(RelationNameOf(parts, database));
    } else if (!tokens.AtEnd()) {
      const Token& token = tokens.Take();
      if (is_relation && token.kind == TokenKind::kString) names.push_back(RelationNameOf({token.text}, database));
    }
  }
  return names;
}

std::vector<Name> RelationsReachedBy(table::Transaction& transaction, const std::string& sql,
                                     const std::string& database) {
  std::vector<Name> names = RelationsNamedIn(sql, database);
  for (size_t i = 0; i < names.size(); ++i) {
    const auto view = transaction.GetObjects().Find(catalog::ObjectKind::kView, names[i]);
    if (!view) continue;
    // A view's names are looked up in its own database, and then in the session's.
    for (const std::string& searched : {view->name.db, database}) {
      for (Name& name : RelationsNamedIn(View::From(*view).query, searched)) {
        if (!HasName(names, name)) names.push_back(std::move(name));
      }
    }
  }
  return names;
}

bool HasName(const std::vector<Name>& names, const Name& name) {
  return std::ranges::any_of(names, [&](const Name& other) { return table::SameName(other, name); });
}

}  // namespace moulin::sql
