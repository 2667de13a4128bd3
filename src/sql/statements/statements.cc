#include "sql/statements/statements.h"

#include <pwd.h>
#include <unistd.h>

#include "common/text/text.h"
#include "dynamic/lifecycle.h"
#include "pipe/lifecycle.h"

namespace moulin::sql {

void BeginOwnCommits(const Tokens& tokens, const Context& context, std::string_view statement) {
  tokens.ExpectEnd();
  if (context.Begun()) throw InputError("{} commits by itself, so it cannot run inside BEGIN and COMMIT", statement);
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

bool MakeWayFor(Context& context, catalog::ObjectKind kind, const catalog::Name& name, IfExists if_exists) {
  const auto existing = context.Objects().Find(kind, name);
  if (existing && if_exists == IfExists::kReplace) DropObject(context, *existing);
  return !existing || if_exists != IfExists::kKeep;
}

Syntax DropForm(catalog::ObjectKind kind, Right right) {
  return {"DROP " + NameOf(kind),
          [kind](Tokens& tokens, Context& context) -> StatementResult {
            const bool if_exists = tokens.Accept("IF EXISTS");
            const auto name = context.TakeNameIfOurs(tokens, kind == catalog::ObjectKind::kView);
            if (!name) return {.for_duckdb = true};
            if (!tokens.Accept("CASCADE") && !tokens.Accept("RESTRICT")) tokens.Accept("FORCE");
            if (if_exists && !context.Objects().Find(kind, *name)) return {};
            const catalog::ObjectRecord object = context.Objects().Get(kind, *name);
            for (const connector::Pipe& pipe : connector::PipesUsing(context.Transaction(), object)) {
              throw InputError("{} {} is used by pipe {}; drop the pipe first", NameOf(kind), name->ToString(),
                               pipe.Name());
            }
            DropObject(context, object);
            return {};
          },
          right};
}

std::string UserName() {
  const passwd* user = getpwuid(geteuid());
  return user != nullptr ? user->pw_name : std::to_string(geteuid());
}

StatementResult CreateStatement(const std::string& sql) {
  Listing listing("create_statement text");
  listing.Add({sql});
  return {listing};
}

}  // namespace moulin::sql
