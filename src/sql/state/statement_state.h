#pragma once

#include <atomic>
#include <duckdb.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <exception>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "common/error.h"
#include "common/threads/cancellation.h"
#include "sql/state/relation.h"
#include "sql/state/session_rights.h"
#include "stream/consume.h"
#include "table/commit/transaction.h"

namespace moulin::sql {

/// The workspace: the name under which the lake is attached to DuckDB.
inline constexpr const char* kWorkspace = "moulin";

/// What a session shares with the parts of us that DuckDB calls while it binds and runs one statement. The session,
/// not DuckDB, begins and commits the lake's transaction: DuckDB's operators only read from it and stage rows in it.
class StatementState final : public duckdb::ClientContextState {
 public:
  static StatementState& Of(duckdb::ClientContext& context);

  /// Forgets the last statement. A transaction that `is_old` began before this one.
  void Start(table::Transaction* transaction, bool is_old = false);
  bool HasTransaction() const { return transaction_ != nullptr; }
  table::Transaction& Transaction() const;
  const table::Lake& Lake() const { return Transaction().GetLake(); }

  /// The rights that hold for what this thread is binding: the session's, or those of a BindScope.
  const SessionRights& RightsToBind() const;
  /// As they are now, even in an old transaction. Under DuckDB, hold LockLookups.
  const Grants& GrantsOf(ObjectId role);
  const Grants& GrantsToBind() { return GrantsOf(RightsToBind().role); }

  /// Runs our code under DuckDB, which keeps only the message of an exception, and keeps the exception itself.
  template <typename Work>
  auto Guarded(const Work& work) {
    const CancelScope scope(cancel_token);
    try {
      return work();
    } catch (const Error&) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
      throw;
    }
  }
  /// Throws the exception of ours that `error` came from, or else one with DuckDB's message.
  [[noreturn]] void Throw(const duckdb::ErrorData& error);

  /// Notes a relation of the plan. Safe on any thread.
  void NoteScan(const Relation& relation);

  /// Tells whoever runs the statement that a listing lacks something. Safe on any thread.
  void Warn(const std::string& message);
  /// Those since the last call, each once.
  std::set<std::string> TakeWarnings();
  /// Runs `read`, which is about one of many objects. If that is damaged, warns of it and returns false.
  bool UnlessDamaged(const catalog::Name& object, const std::function<void()>& read);

  SessionRights rights;
  /// Catalog entries made for this statement, by a key of their maker's.
  std::map<std::string, duckdb::unique_ptr<duckdb::CatalogEntry>> entries;
  /// Relations that this statement scans. A serialized plan names them by their place here.
  std::vector<RelationPtr> relations;
  /// The streams in its plan, which it consumes if it writes a table.
  std::set<std::shared_ptr<const stream::StreamRead>> stream_reads;
  /// What load::kSourceRows reads.
  RelationPtr source_rows;
  /// The Kafka sources that the session's queries name, by their place here, since their text may hold secrets.
  std::vector<load::Origin> topics;
  bool wrote_table = false;
  /// As stream::ReadLimits::only_folded, for all of its streams.
  bool only_folded = false;
  /// That of the session's thread, for DuckDB's other threads.
  std::stop_token cancel_token;
  /// As the user wrote it, while a session runs it.
  std::string_view statement;
  /// Set by the session for INSERT OVERWRITE.
  bool overwrite = false;
  /// If set, gives the version of a table that is read in the place of the transaction's.
  std::function<table::TablePtr(const table::TablePtr&)> pin;
  /// The last function to be bound whose value depends on the clock, on chance or on the session.
  std::string unstable_call;
  /// Set by the session for an UPDATE or a DELETE that uses no value of any table, and so needs no SELECT.
  bool writes_blindly = false;
  /// Since the last BEGIN, by a plan that was to run. A listing of columns only binds.
  bool has_scanned_table = false;
  /// Whether its plan may have a view that hides rows from its reader.
  bool has_barrier = false;
  /// What the session's scans have read of files. They add to it as they end.
  std::shared_ptr<std::atomic<int64_t>> bytes_read = std::make_shared<std::atomic<int64_t>>();
  /// Whether the session has read anything of a table or a stream, since this was last cleared.
  bool has_read_table = false;

 private:
  table::Transaction* transaction_ = nullptr;
  bool is_old_ = false;
  std::unique_ptr<catalog::Reader> newer_roles_;
  std::map<ObjectId, Grants> grants_;
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::set<std::string> warnings_;
};

/// While this lives, its thread binds SQL under other rights than the session's, as it does a view's. A session may
/// bind views on several threads at once.
class BindScope {
 public:
  /// `database` is that of unqualified names. If it is empty, that stays as it is.
  explicit BindScope(SessionRights given, std::string database = "");
  BindScope(const BindScope&) = delete;
  ~BindScope();

  /// Whether this thread is inside one that has a database, as those of another's view and of a default have.
  static bool IsInStoredSql();
  /// Throws InputError if so. For a function by which the SQL's author would reach the session of whoever runs it.
  static void RefuseInStoredSql(std::string_view function);

  const SessionRights rights;
  const std::string current_database;

 private:
  const BindScope* outer_;
};

/// Those of a kind that listings show to what is being bound.
std::vector<catalog::ObjectRecord> SeenObjects(StatementState& state, catalog::ObjectKind kind);
std::vector<catalog::TableRecord> SeenTables(StatementState& state);

/// The database that unqualified names are in.
std::string CurrentDatabase(duckdb::ClientContext& context);
void SetCurrentDatabase(duckdb::ClientContext& context, const std::string& database);
/// The current database, and then the others in which a bare name is looked for before `main`.
std::vector<std::string> SearchPath(duckdb::ClientContext& context);
void SetSearchPath(duckdb::ClientContext& context, const std::vector<std::string>& databases);

/// A name of one to three parts as one in the lake. Absent if it is in another database that DuckDB has attached.
std::optional<catalog::Name> LakeName(duckdb::ClientContext& context, std::vector<std::string> parts);
/// The same for a name in a string, which must be in the lake.
catalog::Name LakeName(duckdb::ClientContext& context, const std::string& text);

}  // namespace moulin::sql
