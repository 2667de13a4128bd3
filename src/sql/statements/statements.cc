#include "sql/statements/statements.h"

#include "common/text/text.h"
#include "dynamic/lifecycle.h"
#include "pipe/lifecycle.h"
#include "sql/access/new_names.h"
#include "sql/statements/indexes.h"

namespace moulin::sql {

const std::vector<Syntax>& AllSyntax() {
  static const std::vector<Syntax> kAll = [] {
    std::vector<Syntax> all;
    for (const auto group : {CreateTableSyntax, AlterTableSyntax, DatabaseSyntax, ShowSyntax, MaintenanceSyntax,
                             EraseSyntax, LoadSyntax, ClusterSyntax, ConnectionSyntax, VolumeSyntax, PipeSyntax,
                             StreamSyntax, DynamicTableSyntax, ServerSyntax, IndexSyntax, UserSyntax, GrantSyntax}) {
      std::ranges::move(group(), std::back_inserter(all));
    }
    std::ranges::stable_sort(all, std::greater(), [](const Syntax& syntax) { return syntax.phrase.size(); });
    return all;
  }();
  return kAll;
}

const Syntax* FindSyntax(const Tokens& tokens) {
  // The longest phrase that matches is the one meant.
  const auto found =
      std::ranges::find_if(AllSyntax(), [&](const Syntax& syntax) { return tokens.Sees(syntax.phrase); });
  return found == AllSyntax().end() ? nullptr : &*found;
}

void BeginOwnCommits(const Tokens& tokens, Context& context, std::string_view statement) {
  tokens.ExpectEnd();
  if (context.StepOutOfTransaction()) return;
  throw InputError(sql_state::kInTransaction, "{} commits by itself, so it cannot run inside BEGIN and COMMIT",
                   statement);
}

catalog::TableRecord RecordOf(Context& context, const catalog::Name& name, Privilege privilege) {
  catalog::TableRecord record;
  context.InScratchTransaction([&] { record = context.GetTable(name, privilege)->record; });
  return record;
}

std::vector<Syntax> CreateForms(const std::string& object, Right right,
                                const std::function<StatementResult(Tokens&, Context&, IfExists)>& run) {
  return {{"CREATE " + object,
           [run](Tokens& tokens, Context& context) {
             return run(tokens, context, tokens.Accept("IF NOT EXISTS") ? IfExists::kKeep : IfExists::kFail);
           },
           right},
          {"CREATE OR REPLACE " + object,
           [run](Tokens& tokens, Context& context) { return run(tokens, context, IfExists::kReplace); }, right}};
}

void DropObject(Context& context, const catalog::ObjectRecord& object) {
  if (object.kind == catalog::ObjectKind::kPipe)
    return pipe::DropPipe(context.Transaction(), connector::Pipe::From(object));
  if (object.kind == catalog::ObjectKind::kDynamicTable)
    return dynamic::Drop(context.Transaction(), dynamic::DynamicTable::From(object));
  context.Objects().Drop(object);
}

void NeedToTakeName(Context& context, const catalog::Name& name) {
  NeedToTakeName(context.GetGrants(), context.Transaction(), name);
}

bool MakeWayFor(Context& context, catalog::ObjectKind kind, const catalog::Name& name, IfExists if_exists) {
  context.GetGrants().NeedToCreateIn(name.db);
  const auto existing = context.Objects().Find(kind, name);
  if (existing && if_exists == IfExists::kReplace) DropObject(context, context.GetObject(kind, name, Privilege::kOwn));
  return !existing || if_exists != IfExists::kKeep;
}

void KeepGrants(Context& context, const std::optional<catalog::ObjectRecord>& replaced) {
  table::Objects& objects = context.Objects();
  if (replaced) MoveGrants(objects, replaced->id, objects.Get(replaced->kind, replaced->name).id);
}

Syntax DropForm(catalog::ObjectKind kind, Right right) {
  return {"DROP " + NameOf(kind),
          [kind](Tokens& tokens, Context& context) -> StatementResult {
            const bool if_exists = tokens.Accept("IF EXISTS");
            const auto name = context.TakeNameIfOurs(tokens, kind == catalog::ObjectKind::kView);
            if (!name) return {.for_duckdb = true};
            if (!tokens.Accept("CASCADE") && !tokens.Accept("RESTRICT")) tokens.Accept("FORCE");
            if (if_exists && !context.Objects().Find(kind, *name)) return {};
            const catalog::ObjectRecord object = context.GetObject(kind, *name, Privilege::kOwn);
            for (const connector::Pipe& pipe : connector::PipesUsing(context.Transaction(), object)) {
              throw InputError(sql_state::kHasDependents, "{} {} is used by pipe {}; drop the pipe first", NameOf(kind),
                               name->ToString(), pipe.Name());
            }
            DropObject(context, object);
            return {};
          },
          right};
}

std::string UserName(const Context& context) {
  return context.Rights().role != kAdmin ? context.Rights().user : ProcessUser();
}

StatementResult CreateStatement(const std::string& sql) {
  Listing listing("create_statement text");
  listing.Add({sql});
  return {listing};
}

}  // namespace moulin::sql
