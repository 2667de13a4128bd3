#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"
#include "sql/state/statement_state.h"

namespace moulin::sql {

/// One connection of PostgreSQL's protocol, as `pg_stat_activity` has it.
struct ServedSession {
  int32_t process = 0;
  SessionRights rights;
  std::string application;
  std::string host;
  int port = 0;
  Millis started_at = 0;
  std::optional<Millis> transaction_started_at;
  Millis state_changed_at = 0;
  /// Such as "active" or "idle in transaction".
  std::string state = "idle";
  /// The head of the last that it began, with its secrets.
  std::string statement;
  std::optional<Millis> statement_started_at;
};

/// Those of one server. Safe on any thread.
class ServedSessions {
 public:
  virtual ~ServedSessions() = default;
  virtual std::vector<ServedSession> List() = 0;
  /// Cancels its statement, and closes the connection too if it `ends`. Does nothing if it has gone.
  virtual void Stop(int32_t process, bool ends) = 0;
};

/// Whether a session may see and stop another: any if it has `admin` and may write, and otherwise its own user's.
inline bool Oversees(StatementState& state, const ServedSession& other) {
  const SessionRights& own = state.rights;
  if (own.role == other.rights.role && own.read_only == other.rights.read_only) return true;
  return !own.read_only && state.GrantsOf(own.role).IsAdmin();
}

}  // namespace moulin::sql
