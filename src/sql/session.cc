#include "sql/session.h"

#include "catalog/sql_name.h"
#include "common/scope_exit.h"
#include "common/text/text.h"
#include "common/text/utf8.h"
#include "common/threads/cancellation.h"
#include "compute/jobs.h"
#include "sql/access/statement_checks.h"
#include "sql/context/context.h"
#include "sql/context/source_clause.h"
#include "sql/ingest.h"
#include "sql/outlet.h"
#include "sql/statements/statements.h"
#include "table/admin/met_damage.h"

namespace moulin::sql {
namespace {

/// False for a statement that is about no savepoint.
bool ControlSavepoint(Tokens& tokens, Context& context) {
  const bool sets = tokens.Accept("SAVEPOINT");
  const bool releases = !sets && tokens.Accept("RELEASE");
  const auto accepts = [&](const char* phrase) { return tokens.Accept(phrase); };
  if (!sets && !releases &&
      std::ranges::none_of(std::array{"ROLLBACK TO", "ROLLBACK WORK TO", "ROLLBACK TRANSACTION TO"}, accepts))
    return false;
  if (!sets && tokens.Peek(1).kind != TokenKind::kEnd) tokens.Expect("SAVEPOINT");
  const std::string name = tokens.Name();
  tokens.ExpectEnd();
  (context.*(sets ? &Context::Savepoint : releases ? &Context::Release : &Context::RollbackTo))(name);
  return true;
}

/// Runs BEGIN, COMMIT, ROLLBACK or a statement about a savepoint. False for any other.
bool Control(Tokens& tokens, Context& context) {
  if (ControlSavepoint(tokens, context)) return true;
  const bool begin = tokens.Accept("BEGIN") || tokens.Accept("START TRANSACTION");
  const bool commit = !begin && (tokens.Accept("COMMIT") || tokens.Accept("END"));
  if (!begin && !commit && !tokens.Accept("ROLLBACK") && !tokens.Accept("ABORT")) return false;
  if (!tokens.Accept("TRANSACTION")) tokens.Accept("WORK");
  tokens.ExpectEnd();
  (context.*(begin ? &Context::Begin : commit ? &Context::Commit : &Context::Rollback))();
  return true;
}

StatementResult RunOwn(const Syntax& syntax, Tokens& tokens, Context& context) {
  CheckOwnStatement(context.Rights(), syntax.right, syntax.phrase);
  if (syntax.right == Right::kAdmin || syntax.right == Right::kAdminRead) context.NeedAdmin(syntax.phrase);
  const bool writes = syntax.right == Right::kWrite || syntax.right == Right::kAdmin || syntax.right == Right::kLocal;
  // One that commits by itself is in no transaction yet.
  if (writes && !syntax.commits_itself) context.NoteWrite();
  tokens.Seek(0);
  if (syntax.consumes_phrase) tokens.Expect(syntax.phrase);
  StatementResult outcome = syntax.run(tokens, context);
  if (!outcome.for_duckdb) tokens.ExpectEnd();
  return outcome;
}

void RefuseParameters(const Context& context) {
  if (context.parameters != nullptr) throw InputError("this statement takes no parameters; write its values in it");
}

/// Runs a statement in the transaction that the context is in. `syntax` is null for one of DuckDB's.
StatementResult RunInside(const Statement& statement, Tokens& tokens, const Syntax* syntax, Context& context,
                          ResultSink& sink) {
  StatementResult outcome = syntax != nullptr ? RunOwn(*syntax, tokens, context) : StatementResult{.for_duckdb = true};
  return outcome.for_duckdb ? StatementResult{.written = context.Run(statement.text, &sink)} : outcome;
}

StatementResult Transact(Context& context, const std::function<StatementResult()>& run) {
  // Only writing counts against the session's cluster. The place is first asked for while no lock is held, and then
  // kept through all tries.
  std::optional<ThreadBudget::Place> place;
  context.before_write = [&] {
    if (!place) place.emplace(EngineOf(context.Lake().Engine(), context.cluster).Budget());
  };
  const ScopeExit forget([&] { context.before_write = nullptr; });
  StatementResult outcome;
  context.InTransaction([&, parameters = context.parameters] {
    context.parameters = parameters;
    outcome = run();
    RefuseParameters(context);
  });
  return outcome;
}

StatementResult RunStatement(const Statement& statement, Context& context, ResultSink& sink) {
  Tokens tokens(statement);
  if (Control(tokens, context)) return {};
  context.CheckNotAborted();
  const Syntax* syntax = FindSyntax(tokens);
  if (syntax != nullptr && syntax->commits_itself) {
    RefuseParameters(context);
    StatementResult outcome = RunOwn(*syntax, tokens, context);
    if (!outcome.for_duckdb) return outcome;
    syntax = nullptr;
  }
  return Transact(context, [&] { return RunInside(statement, tokens, syntax, context, sink); });
}

Heading HeadingOf(const columnar::Fields& columns, const std::set<FieldId>& json = {}) {
  const Relation relation{.json = json};
  Heading heading;
  for (const iceberg::Field& column : columns) {
    heading.names.push_back(column.name);
    heading.types.push_back(relation.TypeOf(column));
  }
  return heading;
}

Description DescribeStatement(const Statement& statement, Context& context) {
  Tokens tokens(statement);
  const auto sees = [&](const char* phrase) { return tokens.Sees(phrase); };
  if (std::ranges::any_of(std::array{"BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "SAVEPOINT", "RELEASE"},
                          sees))
    return {};
  context.CheckNotAborted();
  if (sees("COPY INTO") || sees("COPY OVERWRITE")) return {HeadingOf(ListingOf({}).Columns())};
  if (sees("ERASE") || sees("EXPLAIN ERASE")) return {HeadingOf(ErasureListing().Columns())};
  const Syntax* syntax = FindSyntax(tokens);
  // Our other statements that have rows change nothing, so running one tells its columns.
  if (syntax != nullptr && syntax->right != Right::kRead && syntax->right != Right::kAdminRead) return {};
  Description description;
  context.ReadOnly([&] {
    const StatementResult outcome =
        syntax != nullptr ? RunOwn(*syntax, tokens, context) : StatementResult{.for_duckdb = true};
    if (outcome.for_duckdb) description = context.Describe(statement.text);
    if (outcome.rows) description.columns = HeadingOf(outcome.rows->Columns());
  });
  return description;
}

/// Throws a statement's failure as one of our errors, and records it if it was a job.
[[noreturn]] void Report(const std::exception_ptr& failure, Context& context) {
  try {
    try {
      std::rethrow_exception(failure);
    } catch (const duckdb::Exception& error) {
      context.State().Throw(duckdb::ErrorData(error));
    }
  } catch (const Error& error) {
    if (context.job) compute::RecordFailedJob(context.Lake(), *context.job, error.what());
    if (dynamic_cast<const CorruptError*>(&error) != nullptr) table::NoteDamageMet(context.Lake(), error.what());
    throw;
  }
}

void CheckText(const std::string& text) {
  constexpr size_t kMostMebibytes = 16;
  if (text.size() > kMostMebibytes << 20) {
    throw InputError(sql_state::kTooLarge, "a statement has at most {} MiB; load many rows with COPY", kMostMebibytes);
  }
  if (!IsUtf8(text)) throw InputError(sql_state::kBadEncoding, "the statement is not valid UTF-8; save it as that");
}

/// Does the work of one statement. Its failure undoes the transaction, unless `reader` has abandoned it.
void Attempt(const Statement& statement, Context& context, const ResultSink* reader,
             const std::function<void()>& work) {
  context.ResetProgress();
  context.job.reset();
  context.State().TakeWarnings();
  context.State().statement = statement.text;
  const ScopeExit forget([&] { context.State().statement = {}; });
  context.parameters = nullptr;
  try {
    const CancelScope scope(context.NewStatementToken());
    CheckText(statement.text);
    work();
  } catch (...) {
    if (reader == nullptr || !reader->Abandoned() || !context.Resume()) context.Abort();
    Report(std::current_exception(), context);
  }
}

void Show(const StatementResult& outcome, Context& context, ResultSink& sink) {
  if (outcome.rows) {
    const Heading heading = HeadingOf(outcome.rows->Columns());
    sink.Expect(context.DuckDb(), heading.types, false);
    sink.Begin(heading.names);
    outcome.rows->Rows(context.Lake().Engine()).ForEach([&](duckdb::DataChunk& batch) {
      sink.Rows(context.DuckDb(), batch);
    });
    sink.End();
  }
  if (outcome.written) sink.Affected(*outcome.written);
  if (outcome.written || context.job) sink.Wrote(outcome.written ? *outcome.written : context.job->rows);
  if (!outcome.note.empty()) sink.Note(outcome.note);
  for (const std::string& warning : context.State().TakeWarnings()) sink.Note("warning: " + warning);
  if (outcome.failure) std::rethrow_exception(outcome.failure);
}

}  // namespace

Session::Session(const table::Lake& lake, SessionRights rights)
    : context_(std::make_unique<Context>(lake, std::move(rights))) {}
Session::~Session() = default;

bool Session::CommitsItself(const Statement& statement) {
  const Syntax* syntax = FindSyntax(Tokens(statement));
  return syntax != nullptr && syntax->commits_itself;
}

void Session::Execute(const Statement& statement, ResultSink& sink, const GivenRows* parameters) {
  if (parameters != nullptr && parameters->batches.empty()) return;
  Outlet outlet(*context_, statement.as_sent.empty() ? statement.text : statement.as_sent, sink);
  outlet.Record([&] {
    StatementResult outcome;
    Attempt(statement, *context_, &outlet, [&] {
      context_->parameters = parameters;
      outcome = RunStatement(statement, *context_, outlet);
    });
    Show(outcome, *context_, outlet.Released());
  });
}

void Session::Ingest(const IngestTarget& target, const GivenRows& rows, ResultSink& sink) {
  Outlet outlet(*context_, Formatted("COPY {} FROM STDIN", AsSql(target.name)), sink);
  outlet.Record([&] {
    StatementResult outcome;
    Attempt({}, *context_, nullptr, [&] {
      context_->CheckNotAborted();
      outcome = Transact(*context_, [&] {
        if (StageAsGiven(*context_, target, rows)) return StatementResult();
        const Statement statement = PlanIngest(*context_, target, rows);
        Tokens tokens(statement);
        return RunInside(statement, tokens, FindSyntax(tokens), *context_, outlet);
      });
    });
    outcome.written = 0;
    for (const auto& batch : rows.batches) *outcome.written += static_cast<int64_t>(batch->rows);
    Show(outcome, *context_, outlet.Released());
  });
}

std::pair<IngestTarget, Heading> Session::FindIngestTarget(const std::vector<std::string>& name) {
  std::pair<IngestTarget, Heading> found;
  Attempt({}, *context_, nullptr, [&] {
    context_->CheckNotAborted();
    context_->Rights().CheckWrite("COPY FROM");
    context_->ReadOnly([&] { found = sql::FindIngestTarget(*context_, name); });
  });
  return found;
}

Description Session::Describe(const Statement& statement) {
  Description description;
  Outlet::RecordFailure(*context_, statement.as_sent.empty() ? statement.text : statement.as_sent, [&] {
    Attempt(statement, *context_, nullptr, [&] { description = DescribeStatement(statement, *context_); });
  });
  return description;
}

void Session::Commit() {
  Outlet::RecordFailure(*context_, "COMMIT", [&] { Attempt({}, *context_, nullptr, [&] { context_->Commit(); }); });
}

void Session::PromiseToRead(bool promises) { context_->State().rights.promised_to_read = promises; }

void Session::BeginDeferred() { context_->BeginDeferred(); }

void Session::Rollback() { context_->Rollback(); }

void Session::Abort() { context_->Abort(); }

TransactionState Session::Transaction() const { return context_->GetTransactionState(); }

size_t Session::Savepoints() const { return context_->Savepoints(); }

std::vector<std::string> Session::Databases() {
  std::vector<std::string> names;
  context_->ReadOnly([&] {
    for (const auto& database : SeenObjects(context_->State(), catalog::ObjectKind::kDatabase))
      names.push_back(database.name.name);
  });
  return names;
}

std::vector<TableSummary> Session::Tables(const std::function<bool(const catalog::Name&)>& wanted) {
  std::vector<TableSummary> tables;
  context_->ReadOnly([&] {
    for (const catalog::TableRecord& record : SeenTables(context_->State())) {
      if (!wanted(record.name)) continue;
      TableSummary& summary = tables.emplace_back(TableSummary{.name = record.name});
      // A damaged one is listed without columns.
      context_->State().UnlessDamaged(record.name, [&] {
        const table::TablePtr table = context_->Transaction().GetTable(record.name);
        const table::Definition& definition = table->definition;
        summary.columns = HeadingOf(definition.columns, definition.json);
        for (const iceberg::Field& column : definition.columns) summary.required.push_back(column.required);
        for (const iceberg::Field& column : definition.KeyColumns()) summary.key.push_back(column.name);
      });
    }
    for (const catalog::ObjectRecord& view : SeenObjects(context_->State(), catalog::ObjectKind::kView)) {
      if (wanted(view.name)) tables.push_back({.name = view.name, .is_view = true});
    }
  });
  return tables;
}

std::string Session::Database() const { return CurrentDatabase(DuckDb()); }

void Session::Use(const std::string& database) {
  context_->ReadOnly([&] {
    SetCurrentDatabase(DuckDb(), context_->Objects().Get(catalog::ObjectKind::kDatabase, {"", database}).name.name);
  });
}

std::optional<double> Session::Progress() const { return context_->Progress(); }

void Session::Interrupt() { context_->Interrupt(); }

const SessionRights& Session::Rights() const { return context_->Rights(); }

duckdb::ClientContext& Session::DuckDb() const { return context_->DuckDb(); }

catalog::Name Session::ParseName(const std::string& text) const { return LakeName(DuckDb(), text); }

}  // namespace moulin::sql
