#pragma once

#include <atomic>
#include <duckdb.hpp>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "compute/cluster.h"
#include "load/copy.h"
#include "sql/exchange/exchange.h"
#include "sql/exchange/listing.h"
#include "sql/exchange/parameters.h"
#include "sql/exchange/result_sink.h"
#include "sql/parse/tokens.h"
#include "sql/state/statement_state.h"

namespace moulin::sql {

/// What a statement has to show, once it has committed.
struct StatementResult {
  std::optional<Listing> rows;
  std::string note;
  /// How many rows it wrote, if it is one that does.
  std::optional<int64_t> written;
  /// Thrown after the rows have been shown, by a statement that did part of its work.
  std::exception_ptr failure;
  /// Our grammar found that the statement is about something outside the lake.
  bool for_duckdb = false;
};

/// A session's insides: its DuckDB connection and its transaction, as our statements use them.
class Context final : public load::QueryEngine {
 public:
  /// Changes a statement between its parsing and its binding.
  using Amend = std::function<void(duckdb::SQLStatement&)>;
  using Started = std::function<void(duckdb::BaseQueryResult&)>;

  explicit Context(const table::Lake& lake, SessionRights rights = {});

  const table::Lake& Lake() const { return lake_; }
  const SessionRights& Rights() const { return state_.rights; }
  /// Only in a transaction.
  const Grants& GetGrants() const { return state_.GrantsOf(Rights().role); }
  duckdb::ClientContext& DuckDb() const { return *connection_.context; }
  StatementState& State() const { return state_; }
  table::Transaction& Transaction() const { return state_.Transaction(); }
  table::Objects& Objects() const { return Transaction().GetObjects(); }

  /// Runs `body` in the open transaction, or else in one of its own, again after a conflict. If it writes a table, the
  /// streams that it reads are consumed, which is refused for one that feeds a pipe.
  void InTransaction(const std::function<void()>& body);
  /// Runs `body` in a transaction that the caller commits, and consumes nothing.
  void Within(table::Transaction& transaction, const std::function<void()>& body);
  /// Runs `body` in a transaction that is never committed.
  void InScratchTransaction(const std::function<void()>& body);

  /// Runs `body`, which changes nothing, in the open transaction if there is one.
  void ReadOnly(const std::function<void()>& body);

  void Begin();
  /// As Session::BeginDeferred. Until InTransaction is called, the transaction has not Begun.
  void BeginDeferred();
  void Commit();
  void Rollback();
  void Savepoint(const std::string& name);
  /// Forgets it, and those after it.
  void Release(const std::string& savepoint);
  size_t Savepoints() const { return savepoints_.size(); }
  /// Also makes an aborted transaction fit for use.
  void RollbackTo(const std::string& savepoint);
  /// For a statement that commits by itself: makes the open transaction a deferred one again. False if it was none, has
  /// read a table or changed something, or has a savepoint.
  bool StepOutOfTransaction();
  /// Notes that the running statement drops a dynamic table, as the transaction's first change.
  void NoteDrop(const catalog::Name& name) { last_dropped_ = name; }
  /// Steps out of a transaction that has only dropped this one, and undoes the drop. False for any other.
  bool TakeBackDrop(const catalog::Name& name);
  /// Called before any statement that may change the lake.
  void NoteWrite();
  bool Begun() const { return explicit_ || aborted_; }
  /// Undoes the open transaction after an error. Until it is ended, other statements are refused.
  void Abort();
  void CheckNotAborted() const;
  TransactionState GetTransactionState() const;
  /// Makes the transaction fit for use after a statement that only read was cut short. False if it cannot.
  bool Resume();

  /// Cancels the statement that is running. Safe on any thread.
  void Interrupt();
  /// What Interrupt cancels from now on.
  std::stop_token NewStatementToken();

  /// Has DuckDB run one statement in our dialect. Its rows go to `sink`, if there is one. Returns how many rows it
  /// wrote, if it is one that does.
  std::optional<int64_t> Run(const std::string& sql, ResultSink* sink = nullptr, const Amend& amend = {});
  /// Has DuckDB run a query. `start` gets its columns, and then `rows` each batch.
  void Query(const std::string& sql, const load::ColumnSink& start, const columnar::RowSink& rows);
  void QueryOver(table::Transaction& transaction, const std::string& sql, const load::SourceRows& source,
                 const load::ColumnSink& start, const columnar::RowSink& rows) override;
  /// Binds a statement without running it. Returns the number of its columns.
  size_t Bind(const std::string& sql, const Amend& amend = {});
  Description Describe(const std::string& sql);
  /// One statement in our dialect, as DuckDB's.
  duckdb::unique_ptr<duckdb::SQLStatement> ParseOne(const std::string& sql, const Amend& amend = {});
  /// Runs a statement that has been parsed, or planned. `start` gets it once it is bound, and then `rows` its batches.
  void Send(duckdb::unique_ptr<duckdb::SQLStatement> statement, ParameterValues& values, const Started& start,
            const columnar::RowSink& rows);

  /// The value of an expression that reads no table.
  duckdb::Value Evaluate(const std::string& expression);
  /// Fills `values` with a column's DEFAULT, evaluated anew for each of `count` rows.
  void EvaluateDefault(const std::string& expression, size_t count, duckdb::Vector& values) override;
  void Throw(const std::exception& error) override { state_.Throw(duckdb::ErrorData(error)); }
  /// Runs code that uses DuckDB's catalog, with its exceptions turned into ours.
  void WithDuckDb(const std::function<void()>& work);

  load::LoadHooks Hooks();
  std::optional<double> Progress() const;
  void ResetProgress() { load_progress_ = -1; }

  /// As Grants::NeedAdmin, in a transaction or outside.
  void NeedAdmin(std::string_view what);
  /// These throw InputError if there is none, and ForbiddenError unless the session has the privilege on it. Without
  /// one, any will do.
  table::TablePtr GetTable(const catalog::Name& name, std::optional<Privilege> privilege) const;
  catalog::ObjectRecord GetObject(catalog::ObjectKind kind, const catalog::Name& name,
                                  std::optional<Privilege> privilege) const;

  /// Parses a name, which must be in the lake.
  catalog::Name TakeName(Tokens& tokens) const;
  /// Absent if it is in another database, or is that of a temporary table or view.
  std::optional<catalog::Name> TakeNameIfOurs(Tokens& tokens, bool must_exist);
  bool IsTemporary(const std::string& name);

  /// The statement's, until Run or Query takes them.
  const GivenRows* parameters = nullptr;
  /// That of USE VCLUSTER.
  compute::Cluster cluster{compute::kDefaultCluster};
  /// Called, if set, by NoteWrite.
  std::function<void()> before_write;
  /// Set by a statement that the job history records, so that it does if the statement fails.
  std::optional<catalog::JobRecord> job;

 private:
  using Statements = duckdb::vector<duckdb::unique_ptr<duckdb::SQLStatement>>;

  struct SavedState {
    std::string name;
    std::function<void()> restore;
    int64_t duckdb_changes = 0;
  };

  std::vector<SavedState>::iterator FindSavepoint(const std::string& name);
  /// Never gives none.
  Statements Parse(const std::string& sql, const Amend& amend = {});
  /// Once for each row of the parameters.
  void Send(const std::string& sql, const Started& start, const columnar::RowSink& rows, const Amend& amend = {});
  void Drain(duckdb::QueryResult& result, const columnar::RowSink& rows);
  void Control(const std::string& sql);

  table::Lake lake_;
  duckdb::Connection connection_;
  StatementState& state_;
  std::unique_ptr<table::Transaction> explicit_;
  bool deferred_ = false;
  /// Whether the open transaction was a deferred one.
  bool resumes_ = false;
  bool aborted_ = false;
  /// How many statements of the open transaction may have changed something of DuckDB's own, such as a temporary table.
  int64_t duckdb_changes_ = 0;
  /// By the last statement of the open transaction.
  std::optional<catalog::Name> last_dropped_;
  /// Oldest first. While there is one, an error leaves the transaction for RollbackTo to go on with.
  std::vector<SavedState> savepoints_;
  std::mutex statement_mutex_;
  std::stop_source statement_;
  std::atomic<double> load_progress_ = -1;
};

}  // namespace moulin::sql
