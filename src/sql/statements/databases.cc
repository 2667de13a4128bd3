#include <duckdb/main/database_manager.hpp>

#include "common/format.h"
#include "common/text/text.h"
#include "connector/fed_streams.h"
#include "dynamic/graph.h"
#include "sql/access/confinement.h"
#include "sql/context/dialect.h"
#include "sql/dynamic/refresh_session.h"
#include "sql/pipes/pipe_names.h"
#include "sql/state/view.h"
#include "sql/statements/statements.h"
#include "table/lake/database.h"

namespace moulin::sql {
namespace {

using catalog::ObjectKind;

/// `[moulin.]name`. Absent for a schema of another attached database.
std::optional<catalog::Name> TakeDatabaseName(Tokens& tokens) {
  const std::vector<std::string> parts = tokens.DottedName();
  if (parts.size() > 2 || (parts.size() == 2 && !EqualsIgnoreCase(parts.front(), kWorkspace))) return std::nullopt;
  return catalog::Name{"", parts.back()};
}

bool IsDuckDbName(Context& context, const std::string& name) {
  return table::IsReservedDatabase(name) || duckdb::DatabaseManager::Get(context.DuckDb()).GetDatabase(name);
}

StatementResult CreateDatabase(Tokens& tokens, Context& context) {
  const bool if_absent = tokens.Accept("IF NOT EXISTS");
  const auto name = TakeDatabaseName(tokens);
  if (!name) return {.for_duckdb = true};
  Properties properties;
  if (const auto comment = TakeComment(tokens)) properties["comment"] = *comment;
  const auto existing = context.Objects().Find(ObjectKind::kDatabase, *name);
  if (if_absent && existing && context.GetGrants().Sees(*existing)) return {};
  context.GetGrants().Need(Privilege::kCreate, Securable());
  if (if_absent && existing) return {};
  if (IsDuckDbName(context, name->name)) throw InputError("the name '{}' is reserved; choose another", name->name);
  table::CreateDatabase(context.Objects(), name->name, properties);
  return {};
}

StatementResult DropDatabase(Tokens& tokens, Context& context) {
  const bool if_exists = tokens.Accept("IF EXISTS");
  const auto name = TakeDatabaseName(tokens);
  if (!name) return {.for_duckdb = true};
  const bool cascade = tokens.Accept("CASCADE") || tokens.Accept("FORCE");
  tokens.Accept("RESTRICT");
  table::Objects& objects = context.Objects();
  if (if_exists && !objects.Find(ObjectKind::kDatabase, *name)) return {};
  const catalog::ObjectRecord database = context.GetObject(ObjectKind::kDatabase, *name, Privilege::kOwn);
  if (database.name.name == catalog::kDefaultDatabase)
    throw InputError("the default database, main, cannot be dropped");
  const auto goes_too = [&](const catalog::Name& member) {
    if (member.db != database.name.name) return false;
    if (cascade) return true;
    throw InputError(sql_state::kHasDependents, "database {} still has {}; drop that first, or add CASCADE", member.db,
                     member.name);
  };
  for (const ObjectKind kind :
       {ObjectKind::kPipe, ObjectKind::kDynamicTable, ObjectKind::kView, ObjectKind::kStream, ObjectKind::kVolume}) {
    for (const catalog::ObjectRecord& object : objects.List(kind)) {
      if (!goes_too(object.name)) continue;
      if (kind == ObjectKind::kStream) {
        connector::CheckFeedsNoPipe(context.Transaction(), stream::Stream::From(object), "drop the pipe first");
      }
      DropObject(context, object);
    }
  }
  // After the pipes, which may own some.
  for (const catalog::TableRecord& table : context.Transaction().Tables()) {
    if (goes_too(table.name)) context.Transaction().DropTable(table.id);
  }
  objects.Drop(database);
  if (CurrentDatabase(context.DuckDb()) == database.name.name) {
    context.Transaction().AfterCommit(
        [&context] { SetCurrentDatabase(context.DuckDb(), std::string(catalog::kDefaultDatabase)); });
  }
  return {};
}

StatementResult Use(Tokens& tokens, Context& context) {
  if (tokens.Peek(1).kind != TokenKind::kEnd && !tokens.Accept("DATABASE")) tokens.Accept("SCHEMA");
  const auto name = TakeDatabaseName(tokens);
  if (!name || IsDuckDbName(context, name->name)) return {.for_duckdb = true};
  tokens.ExpectEnd();
  SetCurrentDatabase(context.DuckDb(), context.Objects().Get(ObjectKind::kDatabase, *name).name.name);
  return {};
}

StatementResult CreateView(Tokens& tokens, Context& context, IfExists if_exists) {
  const auto name = context.TakeNameIfOurs(tokens, false);
  if (!name) return {.for_duckdb = true};
  View view;
  if (tokens.Sees("(")) view.columns = tokens.NameList();
  view.comment = TakeComment(tokens).value_or("");
  tokens.Expect("AS");
  view.query = tokens.Rest();
  const Translated translated = Translate(context, view.query);
  if (translated.reads_topic) throw InputError("a view cannot read a Kafka topic; load it into a table with a pipe");
  view.duckdb_query = ConfinedQuery(context.Rights(), translated.sql);
  const auto replaced = context.Objects().Find(ObjectKind::kView, *name);
  if (!MakeWayFor(context, ObjectKind::kView, *name, if_exists)) return {};
  NeedToTakeName(context, *name);
  const catalog::Name stored = context.Transaction().FreeName(*name);
  context.Objects().Create(ObjectKind::kView, stored, view.Encode());
  KeepGrants(context, replaced);
  // As it will be used: with names looked up in its own database first.
  context.Bind(Formatted("FROM {}.{}.{}", kWorkspace, QuoteName(stored.db), QuoteName(stored.name)));
  dynamic::CheckNoCycleThrough(context.Transaction(), OpenRefreshSession, stored);
  return {};
}

StatementResult AlterView(Tokens& tokens, Context& context) {
  const auto name = context.TakeNameIfOurs(tokens, true);
  if (!name) return {.for_duckdb = true};
  return RenameView(tokens, context, *name);
}

}  // namespace

StatementResult RenameView(Tokens& tokens, Context& context, const catalog::Name& name) {
  catalog::ObjectRecord view = context.GetObject(ObjectKind::kView, name, Privilege::kOwn);
  if (tokens.Sees("OWNER")) tokens.Fail("RENAME TO; to hand a view over, write GRANT OWNERSHIP ON v TO role");
  tokens.Expect("RENAME TO");
  CheckMayRename(context.Transaction(), view.name);
  view.name = context.Transaction().FreeName({view.name.db, tokens.Name()});
  NeedToTakeName(context, view.name);
  context.Objects().Update(view);
  return {};
}

std::vector<Syntax> DatabaseSyntax() {
  std::vector<Syntax> syntax = CreateForms("VIEW", Right::kWrite, CreateView);
  syntax.insert(syntax.end(), {{"ALTER VIEW", AlterView, Right::kWrite},
                               DropForm(ObjectKind::kView, Right::kWrite),
                               {"USE", Use, Right::kSession}});
  for (const std::string word : {"DATABASE", "SCHEMA"}) {
    syntax.insert(syntax.end(),
                  {{"CREATE " + word, CreateDatabase, Right::kWrite}, {"DROP " + word, DropDatabase, Right::kWrite}});
  }
  return syntax;
}

}  // namespace moulin::sql
