#include "common/text/text.h"
#include "compute/jobs.h"
#include "connector/pipe.h"
#include "connector/source.h"
#include "load/ledger/ledger.h"
#include "pipe/problems.h"
#include "pipe/retry.h"
#include "sql/context/source_clause.h"
#include "sql/parse/redaction.h"
#include "sql/state/statement_state.h"
#include "sql/statements/statements.h"
#include "volume/volume.h"

namespace moulin::sql {
namespace {

StatementResult Copy(Tokens& tokens, Context& context) {
  if (SeesExport(tokens)) {
    throw InputError("a stream is written out by a pipe: put CREATE PIPE name AS before this statement");
  }
  const load::Copy copy = TakeCopy(tokens, context);
  if (copy.IntoDatabase())
    throw InputError("a database is loaded by a pipe: put CREATE PIPE name AS before this statement");
  catalog::JobRecord& job = context.job.emplace();
  job = {.type = "COPY",
         .text = WithPasswordsHidden(Redacted(tokens.TextSince(0))),
         .started_at = context.Objects().Now(),
         .cluster = context.cluster.name};
  const connector::SourceType& source = connector::SourceNamed(copy.source.type);
  if (copy.schema_evolution && !context.Transaction().FindTable(copy.table) &&
      !source.create_table(context.Transaction(), copy, nullptr, context.Hooks())) {
    throw InputError("there is no table {}, and {} {} has no rows to take its columns from", copy.table.ToString(),
                     source.noun, source.name_of(copy.source));
  }
  const std::vector<load::LoadOutcome> outcomes = source.copy(context.Transaction(), copy, context.Hooks());
  const connector::BatchSummary batch = connector::BatchOf(outcomes);
  job.input_bytes = batch.input_bytes;
  job.rows = batch.rows;
  job.error = batch.error;
  compute::RecordJob(context.Transaction(), job);
  if (!outcomes.empty()) return {ListingOf(outcomes)};
  if (!copy.source.IsVolume()) return {ListingOf(outcomes), source.name_of(copy.source) + " has no such messages"};
  const bool is_recursive = volume::GetVolume(context.Transaction(), copy.source.volume).recursive;
  return {ListingOf(outcomes), Formatted("volume {} has no such files{}", source.name_of(copy.source),
                                         is_recursive ? "" : "; those in subfolders need RECURSIVE = true")};
}

table::TablePtr TakeTableArgument(Tokens& tokens, Context& context, Privilege privilege) {
  tokens.Expect("(");
  if (tokens.Accept("TABLE") && !tokens.Accept("= >") && !tokens.Accept(": =")) tokens.Expect("=");
  const std::string name = context.Evaluate(tokens.Expression()).ToString();
  tokens.Expect(")");
  return context.GetTable(LakeName(context.DuckDb(), name), privilege);
}

StatementResult RetryErrors(Tokens& tokens, Context& context) {
  const table::TablePtr table = TakeTableArgument(tokens, context, Privilege::kOperate);
  // It writes what the rejected rows say, and quotes them.
  for (const Privilege privilege : {Privilege::kSelect, Privilege::kInsert, Privilege::kUpdate, Privilege::kDelete})
    context.GetGrants().Need(privilege, table->record);
  if (context.Begun()) throw InputError(sql_state::kInTransaction, "retry_errors cannot run inside BEGIN and COMMIT");
  const pipe::Retried retried = pipe::RetryErrors(context.Transaction(), table->record.id, context.Hooks());
  Listing listing("rows_loaded long, rows_superseded long, rows_left long, first_error text");
  listing.Add({retried.loaded, retried.superseded, retried.left, TextOrNull(retried.first_error)});
  return {std::move(listing)};
}

StatementResult DismissErrors(Tokens& tokens, Context& context) {
  const table::TablePtr table = TakeTableArgument(tokens, context, Privilege::kOperate);
  pipe::DismissErrors(context.Transaction(), table->record.id);
  return {};
}

}  // namespace

std::vector<Syntax> LoadSyntax() {
  std::vector<Syntax> syntax = {
      {.phrase = "COPY INTO", .run = Copy, .right = Right::kWrite, .consumes_phrase = false},
      {.phrase = "COPY OVERWRITE", .run = Copy, .right = Right::kWrite, .consumes_phrase = false}};
  for (const std::string call : {"CALL ", "CALL system . ", "CALL moulin . system . "}) {
    syntax.push_back({call + "retry_errors", RetryErrors, Right::kWrite});
    syntax.push_back({call + "dismiss_errors", DismissErrors, Right::kWrite});
  }
  return syntax;
}

}  // namespace moulin::sql
