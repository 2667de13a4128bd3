#pragma once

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

  /// Forgets the last statement.
  void Start(table::Transaction* transaction);
  bool HasTransaction() const { return transaction_ != nullptr; }
  table::Transaction& Transaction() const;
  const table::Lake& Lake() const { return Transaction().GetLake(); }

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

 private:
  table::Transaction* transaction_ = nullptr;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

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
