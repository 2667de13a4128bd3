#pragma once

#include <libpq-fe.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "catalog/connection.h"
#include "common/error.h"

namespace moulin::catalog {

class PostgresSession;

/// Where a process's sessions go, and the thread that keeps them alive. The server ends one that is silent for
/// kLeaseTime, so all that a frozen or cut-off process holds is freed. It must outlive them. Safe on any thread.
class PostgresServer {
 public:
  explicit PostgresServer(const std::string& url);

  /// The URL as it may be shown.
  const std::string& Name() const { return name_; }
  /// Whether the server has ended a transaction that is still in use.
  bool AnyLost();

 private:
  friend class PostgresSession;

  const std::string url_;
  const std::string name_;
  std::mutex mutex_;
  std::set<PostgresSession*> sessions_;
  /// They stop while the process is frozen, as a clock does not.
  std::atomic<int64_t> beats_ = 0;
  std::jthread heart_;
};

/// A libpq connection, in use from Start to End. In between, once broken, it fails every call. Outside, it closes when
/// it has been idle for a while. Errors are as Connection's. For one thread at a time.
class PostgresSession {
 public:
  struct Reply {
    std::vector<Row> rows;
    int64_t changed = 0;
  };

  explicit PostgresSession(PostgresServer& server);
  ~PostgresSession();

  /// As Script, but connects if it has to. If `patient`, it waits for a server that is restarting.
  Reply Start(const std::string& script, bool patient = false);
  /// Runs `script` if it is not empty, and disconnects if that fails. Never throws.
  void End(const std::string& script);
  void Close();

  /// Statements without parameters, in one round trip. The reply is the last one's.
  Reply Script(const std::string& script);
  Reply Query(const std::string& sql, const std::vector<SqlValue>& parameters);

 private:
  friend class PostgresServer;
  using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

  /// For the server's thread. Neither waits.
  void Beat();
  bool Lost();

  // The caller holds the mutex.
  void Connect(bool patient);
  Result Run(const std::string& script);
  const std::string& Prepared(const std::string& sql);
  void CheckStorable(const std::string& statement, int parameter, const std::string& text);
  /// Throws unless something can be sent.
  void Ready();
  /// The result of what was `sent`, which is the return value of a PQsend function.
  Result Await(int sent);
  [[noreturn]] void Break(const std::string& reason);

  PostgresServer& server_;
  std::mutex mutex_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  std::unordered_map<std::string, std::string> prepared_;
  std::chrono::steady_clock::time_point last_sent_;
  bool in_use_ = false;
  /// As of the last reply.
  bool in_transaction_ = false;
};

}  // namespace moulin::catalog
