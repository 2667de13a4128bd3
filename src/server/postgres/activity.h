#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>

#include "server/postgres/wire/socket.h"
#include "server/sessions/run.h"

namespace moulin::server::postgres {

/// What one connection is doing, as other threads may stop it. Safe on any thread.
class Activity {
 public:
  explicit Activity(const Socket& socket) : socket_(socket) {}

  /// Runs `work` until it is cancelled, has taken `limit`, or its client has gone. It then throws why.
  void Watch(Millis limit, const std::function<void()>& work);
  /// The query that goes on between the client's messages. May be null.
  void SetBackground(std::shared_ptr<StatementRun> run);

  void Cancel();
  /// Enforces all that. Call it often.
  void Tend();

 private:
  void StopLocked(const std::exception_ptr& why);

  const Socket& socket_;
  std::mutex mutex_;
  /// Absent between works.
  std::optional<std::stop_source> stop_;
  std::exception_ptr why_;
  Millis limit_ = 0;
  Time started_;
  std::shared_ptr<StatementRun> background_;
};

}  // namespace moulin::server::postgres
