#pragma once

#include <map>
#include <memory>
#include <string>

#include "server/postgres/activity.h"
#include "server/postgres/command.h"
#include "sql/postgres/settings.h"

namespace moulin::server::postgres {

/// One client's session, with PostgreSQL's states of a transaction and its settings. For the connection's thread.
///
/// Statements that a client sends together outside BEGIN and COMMIT form an implicit transaction. One that comes alone
/// is left to the session, which runs it again after a conflict.
class PostgresClient {
 public:
  /// `settings` are those that it connected with. Throws InputError if one is wrong.
  PostgresClient(const table::Lake& lake, sql::SessionRights rights, const Limits& limits, Activity& activity,
                 sql::ServedSessions& served, int32_t process, Properties settings);
  ~PostgresClient();

  /// A query that is still at work first sets its rows aside.
  sql::Session& Session();
  /// For casts alone, which that query need not end for.
  duckdb::ClientContext& DuckDb() const { return session_->DuckDb(); }
  columnar::Engine& Engine() const { return lake_.Engine(); }
  sql::PostgresSettings& Settings() { return sql::PostgresSettings::Of(Session().DuckDb()); }
  /// Those of the user and its roles, which change with their grants.
  catalog::Versions RoleVersions() const;
  /// For the next message's work.
  Millis TimeLimit() const { return time_limit_; }
  /// For the wait for that message.
  Millis IdleLimit() const { return InBlock() ? idle_limit_in_block_ : idle_limit_; }

  /// For others to see.
  void NoteStatement(std::string_view text) { activity_.NoteStatement(text, lake_.Now()); }
  /// Call it before a statement of the session's. More may follow it in its transaction unless it `is_last`.
  void Enter(bool is_last, bool commits_itself = false);
  /// Has `work` go on on a thread of its own, from which its rows are pulled.
  std::shared_ptr<StatementRun> StartApart(StatementRun::Work work);
  /// Stops that, and drops its rows.
  void Close(const std::shared_ptr<StatementRun>& run);

  bool InBlock() const { return block_ == Block::kExplicit; }
  bool InTransaction() const { return block_ != Block::kNone; }
  /// Throws InputError if the transaction has failed.
  void CheckNotFailed() const;
  void Begin();
  /// False if it was rolled back, as one that has failed is.
  bool End(bool commits);
  /// Commits the implicit transaction, if there is one.
  void EndImplicit();
  /// After any error.
  void Fail();

  /// Until the transaction is rolled back.
  void Assign(const Assignment& assignment);
  /// Call it after a statement about a savepoint, which `undoes` if it rolls back.
  void FollowSavepoints(bool undoes);
  size_t Savepoints() const { return savepoints_; }
  /// Starts again with a new session.
  void Discard();

  /// Tells the client of the settings that have changed, and that the server is ready.
  void RespondReady(std::string& out);

 private:
  enum class Block : uint8_t { kNone, kImplicit, kExplicit };

  bool IsBusy() const { return running_ && !running_->Done(); }
  bool HasFailed() const { return !IsBusy() && session_->Transaction() == sql::TransactionState::kAborted; }
  void NoteSettings();
  /// Waits until the query that works apart has ended.
  void Retire();

  const table::Lake& lake_;
  sql::SessionRights rights_;
  const Limits& limits_;
  Activity& activity_;
  sql::ServedSessions& served_;
  int32_t process_;
  Properties first_settings_;
  std::unique_ptr<sql::Session> session_;
  std::shared_ptr<StatementRun> running_;
  /// That of a query which failed apart and undid the transaction, until the client has been sent an error.
  std::exception_ptr untold_failure_;
  Block block_ = Block::kNone;
  size_t savepoints_ = 0;
  /// As the client was last told them.
  std::map<std::string, std::optional<std::string>> reported_;
  Millis time_limit_ = 0;
  Millis idle_limit_ = 0;
  Millis idle_limit_in_block_ = 0;
};

}  // namespace moulin::server::postgres
