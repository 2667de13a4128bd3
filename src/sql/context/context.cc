#include "sql/context/context.h"

#include <unistd.h>

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/main/client_config.hpp>
#include <duckdb/main/valid_checker.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression_binder/constant_binder.hpp>

#include "common/format.h"
#include "common/scope_exit.h"
#include "common/text/text.h"
#include "common/threads/cancellation.h"
#include "connector/fed_streams.h"
#include "sql/access/statement_checks.h"
#include "sql/context/column_matching.h"
#include "sql/context/dialect.h"
#include "sql/duckdb/lake_catalog.h"
#include "sql/duckdb/source_rows.h"
#include "sql/state/stalling_unions.h"

namespace moulin::sql {
namespace {

/// Points the statement state at a transaction for as long as this lives.
class StateScope {
 public:
  StateScope(StatementState& state, table::Transaction& transaction, bool is_old = false) : state_(state) {
    state.Start(&transaction, is_old);
  }
  ~StateScope() { state_.Start(nullptr); }

 private:
  StatementState& state_;
};

duckdb::unique_ptr<duckdb::Expression> BindConstant(duckdb::ClientContext& context, const std::string& sql,
                                                    const duckdb::LogicalType& type) {
  auto parsed = duckdb::Parser::ParseExpressionList(sql);
  if (parsed.size() != 1) throw InputError("'{}' is not one expression", sql);
  const auto binder = duckdb::Binder::CreateBinder(context);
  duckdb::ConstantBinder constants(*binder, context, "this expression");
  constants.target_type = type;
  return constants.Bind(parsed.front());
}

bool WritesRows(duckdb::StatementType type) {
  using enum duckdb::StatementType;
  constexpr std::array kWrites = {INSERT_STATEMENT, UPDATE_STATEMENT, DELETE_STATEMENT, MERGE_INTO_STATEMENT};
  return std::ranges::count(kWrites, type) > 0;
}

bool OnlyReads(duckdb::BaseQueryResult& result) {
  return result.statement_type == duckdb::StatementType::SELECT_STATEMENT && result.properties.IsReadOnly();
}

/// Settings are no part of a transaction.
bool MayChangeDuckDb(duckdb::BaseQueryResult& result) {
  return !OnlyReads(result) && result.statement_type != duckdb::StatementType::SET_STATEMENT &&
         !result.properties.modified_databases.contains(kWorkspace);
}

/// DuckDB's own loop spins while another thread has the only task, which takes a core from that task's helpers.
void WorkUntilReady(duckdb::PendingQueryResult& pending) {
  using Result = duckdb::PendingExecutionResult;
  using std::chrono::steady_clock;
  constexpr std::chrono::microseconds kSpin(500);
  constexpr std::chrono::microseconds kNap(250);
  auto last_worked = steady_clock::now();
  for (Result step; !duckdb::PendingQueryResult::IsResultReady(step = pending.ExecuteTask());) {
    if (step == Result::RESULT_NOT_READY) {
      last_worked = steady_clock::now();
    } else if (step == Result::BLOCKED) {
      pending.WaitForTask();
    } else if (steady_clock::now() - last_worked > kSpin) {
      // The next step hears of a cancellation, and ends the query in order.
      const CancelScope shield = CancelScope::Shield();
      Sleep(kNap);
    }
  }
}

}  // namespace

Context::Context(const table::Lake& lake, SessionRights rights)
    : lake_(lake.As(rights.role)),
      connection_(lake.Engine().Database()),
      state_(StatementState::Of(*connection_.context)) {
  AttachLake(connection_);
  state_.rights = std::move(rights);
  duckdb::ClientConfig& config = duckdb::ClientConfig::GetConfig(DuckDb());
  // Progress is measured at each batch, which takes a twentieth of a short scan, and only a terminal shows it.
  config.enable_progress_bar = !Rights().confined && isatty(STDERR_FILENO) != 0;
  config.print_progress_bar = false;
  config.wait_time = 0;
}

void Context::InTransaction(const std::function<void()>& body) {
  const auto run = [&](table::Transaction& transaction) {
    const StateScope scope(state_, transaction, explicit_ != nullptr);
    if (GetGrants().IsDropped()) throw ForbiddenError("permission denied: user {} has been dropped", Rights().user);
    body();
    for (const catalog::DamagedRow& left_out : transaction.Snapshot().TakeLeftOut()) {
      if (GetGrants().IsAdmin()) state_.Warn(left_out.ToString());
    }
    if (!state_.wrote_table) return;
    CheckCancelled();
    for (const auto& read : state_.stream_reads) {
      GetGrants().Need(Privilege::kOperate, read->stream.record);
      connector::CheckFeedsNoPipe(
          transaction, read->stream,
          "to look at its rows, SELECT them or use CREATE TEMP TABLE, and to consume the table's "
          "changes, create another stream");
      Consume(transaction, *read);
    }
  };
  if (deferred_) Begin();
  last_dropped_.reset();
  return explicit_ ? run(*explicit_) : table::RunTransaction(lake_, run);
}

void Context::Within(table::Transaction& transaction, const std::function<void()>& body) {
  const StateScope scope(state_, transaction, &transaction == explicit_.get());
  body();
}

void Context::InScratchTransaction(const std::function<void()>& body) {
  table::Transaction transaction(lake_);
  Within(transaction, body);
}

void Context::ReadOnly(const std::function<void()>& body) {
  explicit_ ? Within(*explicit_, body) : InScratchTransaction(body);
}

void Context::Interrupt() {
  const std::scoped_lock lock(statement_mutex_);
  statement_.request_stop();
}

std::stop_token Context::NewStatementToken() {
  const std::scoped_lock lock(statement_mutex_);
  statement_ = {};
  return statement_.get_token();
}

void Context::Control(const std::string& sql) {
  // DuckDB's transaction has to follow the lake's, so this is not to be interrupted.
  const auto result = connection_.Query(sql);
  if (result->HasError()) state_.Throw(result->GetErrorObject());
}

void Context::Begin() {
  if (Begun())
    throw InputError(sql_state::kInTransaction, "a transaction has already begun; COMMIT or ROLLBACK it first");
  explicit_ = std::make_unique<table::Transaction>(lake_);
  resumes_ = std::exchange(deferred_, false);
  last_dropped_.reset();
  duckdb_changes_ = 0;
  state_.has_scanned_table = false;
  // So that temporary tables follow the lake's.
  Control("BEGIN");
}

void Context::BeginDeferred() {
  if (Begun() || deferred_) throw InputError("a transaction has already begun; commit it or roll it back first");
  deferred_ = true;
}

void Context::Commit() {
  if (std::exchange(deferred_, false)) return;
  if (!Begun()) throw InputError("there is no transaction to commit; BEGIN one first");
  savepoints_.clear();
  if (aborted_) {
    Rollback();
    throw InputError(sql_state::kAborted, "the transaction was rolled back by an earlier error");
  }
  try {
    const auto transaction = std::exchange(explicit_, nullptr);
    if (Rights().role != kAdmin && transaction->Changed() && !lake_.Catalog().Snapshot()->FindObject(Rights().role))
      throw ForbiddenError("permission denied: user {} has been dropped", Rights().user);
    transaction->Commit();
  } catch (...) {
    Control("ROLLBACK");
    throw;
  }
  Control("COMMIT");
}

void Context::Rollback() {
  if (std::exchange(deferred_, false)) return;
  if (!Begun()) throw InputError("there is no transaction to roll back; BEGIN one first");
  savepoints_.clear();
  Abort();
  aborted_ = false;
}

void Context::Savepoint(const std::string& name) {
  constexpr size_t kMostSavepoints = 1000;
  CheckNotAborted();
  if (deferred_) Begin();
  if (!explicit_) throw InputError(sql_state::kNoTransaction, "a savepoint is part of a transaction; BEGIN one first");
  if (savepoints_.size() == kMostSavepoints)
    throw InputError(sql_state::kTooLarge, "a transaction has at most {} savepoints at once; RELEASE some",
                     kMostSavepoints);
  savepoints_.push_back({Lower(name), explicit_->Savepoint(), duckdb_changes_});
}

std::vector<Context::SavedState>::iterator Context::FindSavepoint(const std::string& name) {
  const auto found = std::ranges::find(savepoints_.rbegin(), savepoints_.rend(), Lower(name), &SavedState::name);
  if (found == savepoints_.rend()) throw InputError(sql_state::kNoSavepoint, "there is no savepoint {}", name);
  return std::prev(found.base());
}

void Context::Release(const std::string& savepoint) {
  CheckNotAborted();
  savepoints_.erase(FindSavepoint(savepoint), savepoints_.end());
}

void Context::RollbackTo(const std::string& savepoint) {
  const auto saved = FindSavepoint(savepoint);
  if (saved->duckdb_changes != duckdb_changes_ || !Resume()) {
    throw InputError(sql_state::kNotSupported,
                     "changes to temporary objects cannot be undone in part; ROLLBACK the whole transaction");
  }
  saved->restore();
  savepoints_.erase(saved + 1, savepoints_.end());
  aborted_ = false;
}

bool Context::StepOutOfTransaction() {
  if (!Begun()) return true;
  if (!resumes_ || aborted_ || explicit_->Changed() || state_.has_scanned_table || duckdb_changes_ > 0 ||
      !savepoints_.empty())
    return false;
  Commit();
  return deferred_ = true;
}

bool Context::TakeBackDrop(const catalog::Name& name) {
  if (!explicit_ || aborted_ || !resumes_ || state_.has_scanned_table || duckdb_changes_ > 0 || !savepoints_.empty())
    return false;
  if (!last_dropped_ || !table::SameName(*last_dropped_, name)) return false;
  Rollback();
  return deferred_ = true;
}

void Context::NoteWrite() {
  if (before_write) before_write();
}

void Context::Abort() {
  if (std::exchange(deferred_, false)) aborted_ = true;
  if (!explicit_) return;
  aborted_ = true;
  if (!savepoints_.empty()) return;
  explicit_.reset();
  Control("ROLLBACK");
}

void Context::CheckNotAborted() const {
  if (aborted_)
    throw InputError(sql_state::kAborted, "the transaction was rolled back by an earlier error; end it with ROLLBACK");
}

TransactionState Context::GetTransactionState() const {
  using enum TransactionState;
  return aborted_ ? kAborted : explicit_ ? kOpen : deferred_ ? kDeferred : kNone;
}

bool Context::Resume() {
  if (!explicit_ || !duckdb::ValidChecker::IsInvalidated(DuckDb().ActiveTransaction())) return true;
  if (duckdb_changes_ > 0) return false;
  Control("ROLLBACK");
  Control("BEGIN");
  return true;
}

Context::Statements Context::Parse(const std::string& sql, const Amend& amend) {
  const Translated translated = Translate(*this, sql);
  state_.entries.clear();
  state_.overwrite = translated.overwrite;
  Statements statements;
  try {
    CheckDuckDbStatements(state_, DuckDb(), translated.sql);
    statements = connection_.ExtractStatements(translated.sql);
  } catch (const duckdb::Exception& error) {
    state_.Throw(duckdb::ErrorData(error));
  }
  if (statements.empty()) throw InputError("there is no statement here");
  state_.writes_blindly = WritesBlindly(*statements.back());
  if (amend) {
    amend(*statements.back());
  } else {
    MatchChangeColumns(*this, *statements.back());
  }
  return statements;
}

void Context::Send(const std::string& sql, const Started& start, const columnar::RowSink& rows, const Amend& amend) {
  Statements statements = Parse(sql, amend);
  if (WritesRows(statements.back()->type)) NoteWrite();
  // A PIVOT is several statements, of which the last has the rows.
  for (auto& statement : std::span(statements).first(statements.size() - 1)) {
    const ScopeExit forget([&] { DuckDb().interrupted = false; });
    const std::stop_callback interrupt(CancelToken(), [&] { DuckDb().Interrupt(); });
    const auto result = connection_.Query(std::move(statement));
    if (result->HasError()) state_.Throw(result->GetErrorObject());
  }
  const auto run = [&](duckdb::unique_ptr<duckdb::SQLStatement> statement, ParameterValues& values) {
    Send(std::move(statement), values, start, rows);
  };
  if (const GivenRows* given = std::exchange(parameters, nullptr)) {
    if (state_.overwrite && (given->batches.size() > 1 || given->batches.front()->rows > 1))
      throw InputError("INSERT OVERWRITE takes one row of parameters; TRUNCATE and INSERT in a transaction instead");
    return ForEachBinding(*statements.back(), *given, run);
  }
  ParameterValues none;
  run(std::move(statements.back()), none);
}

void Context::Send(duckdb::unique_ptr<duckdb::SQLStatement> statement, ParameterValues& values, const Started& start,
                   const columnar::RowSink& rows) {
  const ScopeExit forget([&] { DuckDb().interrupted = false; });
  const std::stop_callback interrupt(CancelToken(), [&] { DuckDb().Interrupt(); });
  CheckCancelled();
  // Each run is to see what those before it wrote.
  state_.entries.clear();
  // DuckDB uses another collector only for a result that is not streamed. Its own can then spill.
  duckdb::QueryParameters result(!duckdb::ClientConfig::GetConfig(DuckDb()).get_result_collector);
  result.memory_type = duckdb::QueryResultMemoryType::BUFFER_MANAGED;
  bool& is_watching = StallingUnions::Of(DuckDb()).is_watching;
  is_watching = statement->type == duckdb::StatementType::SELECT_STATEMENT;
  const auto pending = DuckDb().PendingQuery(std::move(statement), values, result);
  is_watching = false;
  if (pending->HasError()) state_.Throw(pending->GetErrorObject());
  // DuckDB forgets an interrupt when a query starts.
  if (Cancelled()) DuckDb().Interrupt();
  if (MayChangeDuckDb(*pending)) ++duckdb_changes_;
  try {
    start(*pending);
    WorkUntilReady(*pending);
    if (pending->HasError()) state_.Throw(pending->GetErrorObject());
    Drain(*pending->Execute(), rows);
  } catch (...) {
    // The query may still be running on other threads, in a transaction that is about to end.
    DuckDb().CancelTransaction();
    throw;
  }
}

void Context::Drain(duckdb::QueryResult& result, const columnar::RowSink& rows) {
  if (result.HasError()) state_.Throw(result.GetErrorObject());
  duckdb::ErrorData error;
  for (duckdb::unique_ptr<duckdb::DataChunk> batch; result.TryFetch(batch, error) && batch && batch->size() > 0;)
    rows(*batch);
  if (result.HasError()) state_.Throw(result.GetErrorObject());
  if (error.HasError()) state_.Throw(error);
}

std::optional<int64_t> Context::Run(const std::string& sql, ResultSink* sink, const Amend& amend) {
  using enum duckdb::StatementReturnType;
  std::optional<int64_t> written;
  std::optional<std::vector<duckdb::LogicalType>> shown;
  bool returns_rows = false;
  const auto start = [&](duckdb::BaseQueryResult& result) {
    returns_rows = result.properties.return_type == QUERY_RESULT;
    if ((result.properties.return_type == CHANGED_ROWS || WritesRows(result.statement_type)) && !written) written = 0;
    if (result.properties.return_type != QUERY_RESULT || sink == nullptr) return;
    if (shown && std::ranges::equal(*shown, result.types)) return;
    if (shown) throw InputError("the result's types differ from one row of parameters to the next; cast them");
    sink->Expect(DuckDb(), shown.emplace(result.types.begin(), result.types.end()), OnlyReads(result));
    sink->Begin({result.names.begin(), result.names.end()});
  };
  const auto take = [&](duckdb::DataChunk& batch) {
    if (written)
      *written += returns_rows ? static_cast<int64_t>(batch.size()) : batch.GetValue(0, 0).GetValue<int64_t>();
    if (shown) sink->Rows(DuckDb(), batch);
  };
  Send(sql, start, take, amend);
  if (shown) sink->End();
  return written;
}

void Context::Query(const std::string& sql, const load::ColumnSink& start, const columnar::RowSink& rows) {
  bool started = false;
  const auto start_once = [&](duckdb::BaseQueryResult& result) {
    if (std::exchange(started, true)) throw InputError("this statement takes one row of parameters");
    start({result.names.begin(), result.names.end()}, {result.types.begin(), result.types.end()});
  };
  Send("SELECT * FROM (" + sql + "\n)", start_once, rows);
}

void Context::QueryOver(table::Transaction& transaction, const std::string& sql, const load::SourceRows& source,
                        const load::ColumnSink& start, const columnar::RowSink& rows) {
  if (parameters != nullptr) throw load::QueryError("this statement takes no parameters; write its values in it");
  std::optional<StateScope> scope;
  if (!state_.HasTransaction()) scope.emplace(state_, transaction);
  state_.relations.clear();
  state_.source_rows = RelationOfRows(lake_.Engine(), "the source", source);
  const auto start_without_position = [&](std::vector<std::string> names, std::vector<duckdb::LogicalType> types) {
    names.pop_back();
    types.pop_back();
    start(names, types);
  };
  // Rows come in order, so a thread that is ahead stops unless there is room for what it has made.
  duckdb::idx_t& room = duckdb::ClientConfig::GetConfig(DuckDb()).streaming_buffer_size;
  const ScopeExit restore([&room, usual = std::exchange(room, lake_.Engine().WorkMemory())] { room = usual; });
  try {
    lake_.Engine().WithSpareThreads(
        [&] { Query(Formatted("SELECT *, {}() FROM ({}\n)", kSourcePosition, sql), start_without_position, rows); });
  } catch (const InputError& error) {
    // An error ends DuckDB's side of an open transaction, so the query cannot be tried on other rows.
    if (Begun()) throw load::QueryError("{}", error.what());
    throw;
  }
  state_.source_rows.reset();
}

duckdb::unique_ptr<duckdb::SQLStatement> Context::ParseOne(const std::string& sql, const Amend& amend) {
  Statements statements = Parse(sql, amend);
  if (statements.size() > 1) throw InputError("a PIVOT here must list its values, with IN (...)");
  return std::move(statements.front());
}

size_t Context::Bind(const std::string& sql, const Amend& amend) {
  const auto prepared = connection_.Prepare(ParseOne(sql, amend));
  if (prepared->HasError()) state_.Throw(prepared->GetErrorObject());
  return prepared->ColumnCount();
}

Description Context::Describe(const std::string& sql) {
  Statements statements = Parse(sql);
  // The columns of a PIVOT are known only once its first statements have run.
  if (statements.size() > 1) return {.columns = {{"unknown"}, {duckdb::LogicalType::VARCHAR}}, .is_guess = true};
  const auto prepared = connection_.Prepare(std::move(statements.front()));
  if (prepared->HasError()) state_.Throw(prepared->GetErrorObject());
  return DescriptionOf(*prepared);
}

void Context::WithDuckDb(const std::function<void()>& work) {
  std::exception_ptr ours;
  try {
    DuckDb().RunFunctionInTransaction([&] {
      try {
        work();
      } catch (const Error&) {
        ours = std::current_exception();
      }
    });
  } catch (const duckdb::Exception& error) {
    state_.Throw(duckdb::ErrorData(error));
  }
  if (ours) std::rethrow_exception(ours);
}

duckdb::Value Context::Evaluate(const std::string& expression) {
  duckdb::Value value;
  WithDuckDb([&] {
    value = duckdb::ExpressionExecutor::EvaluateScalar(
        DuckDb(), *BindConstant(DuckDb(), expression, duckdb::LogicalType::INVALID), true);
  });
  return value;
}

void Context::EvaluateDefault(const std::string& expression, size_t count, duckdb::Vector& values) {
  WithDuckDb([&] {
    const auto bound = BindConstant(DuckDb(), expression, values.GetType());
    duckdb::DataChunk no_columns;
    no_columns.SetCardinality(count);
    duckdb::Vector result(values.GetType());
    duckdb::ExpressionExecutor(DuckDb(), *bound).ExecuteExpression(no_columns, result);
    duckdb::VectorOperations::Copy(result, values, count, 0, 0);
  });
}

load::LoadHooks Context::Hooks() {
  return {this, [this](int64_t done, int64_t total) {
            load_progress_ = static_cast<double>(done) / static_cast<double>(std::max<int64_t>(total, 1));
          }};
}

std::optional<double> Context::Progress() const {
  const double progress =
      load_progress_ >= 0 ? load_progress_.load() : DuckDb().GetQueryProgress().GetPercentage() / 100;
  return progress >= 0 ? std::optional(std::min(progress, 1.0)) : std::nullopt;
}

void Context::NeedAdmin(std::string_view what) {
  if (Rights().role == kAdmin) return;
  const auto check = [&] { GetGrants().NeedAdmin(what); };
  state_.HasTransaction() ? check() : InScratchTransaction(check);
}

table::TablePtr Context::GetTable(const catalog::Name& name, std::optional<Privilege> privilege) const {
  table::TablePtr table = Transaction().GetTable(name);
  privilege ? GetGrants().Need(*privilege, table->record) : GetGrants().NeedToSee(table->record);
  return table;
}

catalog::ObjectRecord Context::GetObject(catalog::ObjectKind kind, const catalog::Name& name,
                                         std::optional<Privilege> privilege) const {
  catalog::ObjectRecord object = Objects().Get(kind, name);
  privilege ? GetGrants().Need(*privilege, object) : GetGrants().NeedToSee(object);
  return object;
}

catalog::Name Context::TakeName(Tokens& tokens) const {
  const size_t start = tokens.Position();
  const auto name = LakeName(DuckDb(), tokens.DottedName());
  if (name) return *name;
  tokens.Seek(start);
  tokens.Fail("the name of something in the lake, as [database.]name");
}

std::optional<catalog::Name> Context::TakeNameIfOurs(Tokens& tokens, bool must_exist) {
  const std::vector<std::string> parts = tokens.DottedName();
  return must_exist && parts.size() == 1 && IsTemporary(parts[0]) ? std::nullopt : LakeName(DuckDb(), parts);
}

bool Context::IsTemporary(const std::string& name) {
  bool temporary = false;
  WithDuckDb([&] {
    temporary =
        duckdb::Catalog::GetEntry(DuckDb(), TEMP_CATALOG, DEFAULT_SCHEMA, {duckdb::CatalogType::TABLE_ENTRY, name},
                                  duckdb::OnEntryNotFound::RETURN_NULL) != nullptr;
  });
  return temporary;
}

}  // namespace moulin::sql
