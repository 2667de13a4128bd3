#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>

#include "server/postgres/wire/socket.h"
#include "server/sessions/run.h"
#include "sql/state/served_sessions.h"

namespace moulin::server::postgres {

/// What one connection is doing, as other threads may see and stop it. Safe on any thread.
class Activity {
 public:
  Activity(const Socket& socket, const sql::SessionRights& rights, Millis now);

  /// Runs `work` until it is cancelled, has taken `limit`, or its client has gone. It then throws why.
  void Watch(Millis limit, const std::function<void()>& work);
  /// The query that goes on between the client's messages. May be null.
  void SetBackground(std::shared_ptr<StatementRun> run);

  void NoteStatement(std::string_view text, Millis now);
  /// `status` is the protocol's letter for the state of the transaction.
  void NoteReady(char status, const std::string& application, Millis now);
  void NoteTransactionEnd();
  /// Without its process.
  sql::ServedSession Shown();

  void Cancel();
  /// Stops the token, which the whole connection heeds.
  void End() { end_.request_stop(); }
  std::stop_token EndToken() const { return end_.get_token(); }
  /// Enforces all that. Call it often.
  void Tend();

 private:
  void StopLocked(const std::exception_ptr& why);

  const Socket& socket_;
  std::stop_source end_;
  std::mutex mutex_;
  sql::ServedSession shown_;
  /// Absent between works.
  std::optional<std::stop_source> stop_;
  std::exception_ptr why_;
  Millis limit_ = 0;
  Time started_;
  std::shared_ptr<StatementRun> background_;
};

}  // namespace moulin::server::postgres
