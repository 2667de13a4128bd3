#pragma once

#include <duckdb.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"
#include "sql/state/served_sessions.h"

namespace moulin::sql {

struct PostgresSetting {
  std::string name;
  std::string value;
  /// Whether a client is told its value at the start, and after each change.
  bool reported = false;
  /// The value that Reset gives it.
  std::string initial;
  std::string description;
  bool fixed = false;
};

/// PostgreSQL's settings of one session. Names match in any case, and one with a dot is the client's own. `TimeZone`
/// and `search_path` are DuckDB's. For the session's thread, or one that holds LockLookups.
class PostgresSettings final : public duckdb::ClientContextState {
 public:
  static PostgresSettings& Of(duckdb::ClientContext& context);
  explicit PostgresSettings(duckdb::ClientContext& context) : context_(context) {}

  /// Absent if there is no such setting.
  std::optional<std::string> Get(const std::string& name) const;
  /// By name.
  std::vector<PostgresSetting> All() const;
  /// That of a setting such as `statement_timeout`. Zero for none.
  Millis TimeLimit(const std::string& name) const;

  /// `value` has no quotes around it, and a list has commas. Throws InputError for a setting that is unknown or fixed,
  /// and for a value that cannot be honoured. Needs no transaction.
  void Set(const std::string& name, const std::string& value);
  /// As Set, until EndTransaction.
  void SetLocal(const std::string& name, const std::string& value);
  /// Undoes SetLocal, which `set_config(name, value, true)` calls too, and all other changes unless it `commits`.
  void EndTransaction(bool commits);
  /// Follows a statement after which the transaction has `count` savepoints. If it `undoes`, all since the last is.
  void FollowSavepoints(size_t count, bool undoes);

  /// Call it before a setting is changed by other means, so that a rollback undoes that too.
  void Remember(const std::string& name);

  void Reset(const std::string& name);
  void ResetAll();
  /// Makes the present values those that Reset gives, as is due once those of the start-up message are set.
  void KeepAsInitial();

  std::string user;
  int32_t backend_pid = 0;
  /// Null outside a server.
  ServedSessions* served = nullptr;
  /// Lists the lake's databases outside a statement. Without it, `search_path` takes all for absent there.
  std::function<std::vector<std::string>()> databases;

 private:
  /// What undoes the changes of one setting.
  struct Before {
    std::optional<std::string> value;
    std::optional<std::string> before_local;
  };

  /// Undoes the changes since the last savepoint.
  void Undo();
  std::string InitialValue(const std::string& name) const;
  void Store(const std::string& name, const std::string& value);
  void StoreSearchPath(const std::string& value);

  duckdb::ClientContext& context_;
  // By name in lower case.
  std::map<std::string, std::string> values_;
  std::map<std::string, std::string> initial_;
  std::map<std::string, std::string> before_local_;
  /// As of the transaction's start, and then of each savepoint.
  std::vector<std::map<std::string, Before>> undo_ = decltype(undo_)(1);
};

}  // namespace moulin::sql
