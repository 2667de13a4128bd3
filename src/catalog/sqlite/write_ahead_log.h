#pragma once

// SQLite starts its log again only if all of it has been copied into the database and no reader uses it. A transaction
// of ours reads while it commits, so in a busy lake that moment does not come by itself. A pause makes one: for up to a
// second, each thread of any process that has just written waits before its next transaction. Queries go on.

#include <atomic>
#include <memory>
#include <string>

#include "common/clock.h"

struct sqlite3;

namespace moulin::catalog {

/// When a process copies the log, and how it keeps that short. Safe on any thread.
class WriteAheadLog {
 public:
  /// Counts a transaction as open, on the thread that began it.
  using Use = std::shared_ptr<void>;

  /// The lake's processes share the file at `pause_path`.
  explicit WriteAheadLog(std::string pause_path) : pause_path_(std::move(pause_path)) {}

  // Each takes a connection that has no transaction open. With the first and the last, it must not wait for locks.

  void WaitForPause(sqlite3* database);
  Use Begin(sqlite3* database);
  void Committed(sqlite3* database, int pages);
  /// Leaves the log with no bytes. False if readers keep it for longer than `patience`.
  bool Empty(sqlite3* database, Millis patience);

 private:
  void Copy(sqlite3* database);
  void PauseUntil(Millis uptime) const;

  const std::string pause_path_;
  std::atomic<int> active_ = 0;
  /// The log's length at the last commit, if it has not been copied since; when it last was; and at the last pause.
  std::atomic<int> pages_ = 0;
  std::atomic<int> copied_ = 0;
  std::atomic<int> paused_ = 0;
  /// Whether this process has asked for a pause because the log is long, and so is the one to end it.
  std::atomic<bool> is_asking_ = false;
};

}  // namespace moulin::catalog
