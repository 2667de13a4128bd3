#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sql/exchange/exchange.h"
#include "sql/exchange/result_sink.h"
#include "sql/parse/lexer.h"
#include "sql/state/session_rights.h"
#include "table/lake/lake.h"

namespace moulin::sql {

class Context;

/// One connection to a lake. Statements outside BEGIN and COMMIT each run as a transaction, and run again after a
/// conflict. Inside, an error undoes the transaction, or all since a savepoint. For one thread at a time, except where
/// noted.
class Session {
 public:
  explicit Session(const table::Lake& lake, SessionRights rights = {});
  ~Session();

  /// With `parameters`, runs the statement for each of their rows, all in one transaction.
  void Execute(const Statement& statement, ResultSink& sink, const GivenRows* parameters = nullptr);
  /// Writes `rows` to a table, as one statement.
  void Ingest(const IngestTarget& target, const GivenRows& rows, ResultSink& sink);
  /// The table that a name in SQL stands for, as a target to append to, and its columns.
  std::pair<IngestTarget, Heading> FindIngestTarget(const std::vector<std::string>& name);
  /// Checks a statement as far as can be done without an effect. A failure counts as the statement's.
  Description Describe(const Statement& statement);

  /// Begins a transaction for a client that is always in one. A statement that commits by itself may run in it until
  /// a table has been read or something changed.
  void BeginDeferred();
  /// Whether it may be such a statement.
  static bool CommitsItself(const Statement& statement);
  /// While this is set, statements that change anything are refused.
  void PromiseToRead(bool promises);
  void Commit();
  void Rollback();
  /// Undoes the transaction as an error does.
  void Abort();
  TransactionState Transaction() const;
  /// How many the transaction has.
  size_t Savepoints() const;
  bool InTransaction() const { return Transaction() != TransactionState::kNone; }

  // These see the transaction's changes, and neither start nor undo it.
  std::vector<std::string> Databases();
  std::vector<TableSummary> Tables(const std::function<bool(const catalog::Name&)>& wanted);
  std::string Database() const;
  void Use(const std::string& database);

  /// From 0 to 1, for the statement that is running. Absent if it cannot be told. Safe on any thread.
  std::optional<double> Progress() const;
  /// Makes the statement that is running fail. Safe on any thread.
  void Interrupt();

  const SessionRights& Rights() const;
  duckdb::ClientContext& DuckDb() const;
  /// A name as a user wrote it on the command line, such as `sales.orders`.
  catalog::Name ParseName(const std::string& text) const;

 private:
  std::unique_ptr<Context> context_;
};

}  // namespace moulin::sql
