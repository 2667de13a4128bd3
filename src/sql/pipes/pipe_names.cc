#include "sql/pipes/pipe_names.h"

#include <algorithm>

#include "common/text/text.h"
#include "connector/pipe.h"
#include "connector/sink.h"
#include "sql/parse/lexer.h"
#include "sql/state/named_relations.h"
#include "sql/state/statement_state.h"
#include "sql/state/view.h"

namespace moulin::sql {
namespace {

using catalog::Name;
using catalog::ObjectKind;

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

void CheckMayRename(table::Transaction& transaction, const Name& name) {
  for (const connector::Pipe& pipe : connector::AllPipes(transaction)) {
    if (!HasName(RelationsReachedBy(transaction, SqlOf(pipe.state), pipe.state.database), name)) continue;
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
