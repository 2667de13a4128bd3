#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "catalog/lease.h"
#include "catalog/postgres/modules/postgres_session.h"

namespace moulin::catalog {

/// Backend's locks and announcements, which one session holds for the whole process. That session also locks a random
/// number, its fencing token. So whoever finds the token free knows that all which was taken under it is lost.
/// It must outlive its leases. Safe on any thread.
class PostgresLocks {
 public:
  explicit PostgresLocks(PostgresServer& server) : session_(server) {}

  std::unique_ptr<Lease> TakeLock(const std::string& name, bool wait);
  void CheckLocks(Connection& writing);

  std::unique_ptr<Lease> Announce(const std::string& note);
  std::vector<std::string> Announced();

  /// For a query about locks, which needs no session of its own.
  std::vector<Row> Query(const std::string& sql);

 private:
  class Held;
  struct HeldLock {
    int64_t key = 0;
    int64_t token = 0;
    std::thread::id taker;
  };

  std::unique_ptr<Lease> TryLock(int64_t key);

  // The caller holds the mutex.
  /// Calls `ask`; if the session is lost, in a new one with a new token.
  template <typename Ask>
  std::vector<Row> Renewing(const Ask& ask);
  /// Gives up something that was taken under `token`, if that is still held.
  void Release(int64_t token, const std::string& sql, const SqlValue& what);

  std::mutex mutex_;
  PostgresSession session_;
  /// Zero while there is no session.
  int64_t token_ = 0;
  /// Changes of the list hold both mutexes. A writer reads it under this one, as it must not wait for a connection.
  std::mutex list_mutex_;
  std::list<HeldLock> locks_;
};

}  // namespace moulin::catalog
