#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>

#include "common/ids.h"
#include "server/access/access.h"
#include "server/background/repeater.h"
#include "server/flight/console.h"
#include "server/flight/peers.h"
#include "server/sessions/run.h"
#include "server/sessions/session_count.h"

namespace moulin::server::flight {

struct PreparedStatement {
  std::string handle;
  std::string sql;
  bool in_transaction = false;
  std::shared_ptr<const sql::GivenRows> parameters;
};

/// What the server knows of one Flight session. It has a SQL session only while it needs one, so a client that is
/// merely connected neither counts against the limit nor loses anything by being idle.
struct ClientSession {
  /// Starts each of its handles.
  std::string id;
  sql::SessionRights rights;

  // For the holder of its SessionLock.
  std::unique_ptr<sql::Session> session;
  std::unique_ptr<Console> console;
  /// The handle of BeginTransaction's. While there is one, the session is always in a transaction.
  std::string transaction;
  /// Whether `session` has what a new one would lack, such as a setting or a temporary table.
  bool has_state = false;
  /// Set if state or a transaction is gone, until the client has been told.
  std::string loss;

  // For Clients, under its mutex.
  bool taken = false;
  bool resumed = false;
  bool closed = false;
  Time used;
  Peers peers;
  /// As of when it was last unlocked.
  sql::TransactionState state = sql::TransactionState::kNone;
  std::shared_ptr<StatementRun> running;
  /// By ticket, the newest first.
  std::list<std::pair<std::string, std::shared_ptr<StatementRun>>> results;
  /// The most recently used first.
  std::list<PreparedStatement> prepared;
};

using ClientSessionPtr = std::shared_ptr<ClientSession>;

/// The sessions of a server, and the limits on them. Each belongs to the token or the user that began it. Safe on any
/// thread.
class Clients {
 public:
  /// The sole use of a client's SQL session.
  class SessionLock {
   public:
    SessionLock(Clients& clients, ClientSession& taken) : client(taken), clients_(clients) {}
    SessionLock(const SessionLock&) = delete;
    ~SessionLock();

    /// Throws NotFoundError, once, if the session has lost something.
    void ReportLoss();

    ClientSession& client;

   private:
    Clients& clients_;
  };

  Clients(const table::Lake& lake, const Access& access, SessionCount& sessions);
  ~Clients();

  std::string NewId();
  static std::string NewHandle(const ClientSession& client);

  /// The client that `handle` belongs to, or if that is empty the call's own. Throws NotFoundError.
  ClientSessionPtr Find(const FlightCall& call, const std::string& handle = "");
  /// Waits for the statement before. Throws UnavailableError if there are too many sessions.
  std::shared_ptr<SessionLock> TakeLock(const FlightCall& call, ClientSession& client);
  /// Runs `work`, which keeps the lock until it ends.
  std::shared_ptr<StatementRun> Start(std::shared_ptr<SessionLock> held, StatementRun::Work work);
  /// The same on the call's own thread, for work that keeps no rows. Returns the number written.
  int64_t Run(const FlightCall& call, std::shared_ptr<SessionLock> held, StatementRun::Work work);
  /// Whether its last call left changes or a snapshot that another session would not see.
  bool InOpenTransaction(const ClientSession& client);
  void Close(const FlightCall& call);

  /// Returns the ticket.
  std::string AddResult(ClientSession& client, std::shared_ptr<StatementRun> run);
  std::shared_ptr<StatementRun> FindResult(ClientSession& client, const std::string& ticket);

  void AddPrepared(ClientSession& client, PreparedStatement prepared);
  /// Throws NotFoundError.
  PreparedStatement FindPrepared(ClientSession& client, const std::string& handle);
  void RemovePrepared(ClientSession& client, const std::string& handle);

  /// Stops all statements, and refuses new ones.
  void Stop();

 private:
  /// What is slow to free, and so is freed outside the mutex.
  struct Released {
    ~Released();

    std::vector<std::unique_ptr<sql::Session>> sessions;
    std::vector<std::unique_ptr<Console>> consoles;
    std::vector<std::shared_ptr<StatementRun>> results;
  };

  std::shared_ptr<StatementRun> NewRun(const ClientSession& client) const;
  bool MayHaveBeenForgotten(const std::string& id) const;
  void ForgetOne();
  void Tend();
  /// `why` is what the client is told if it loses something.
  void Expire(ClientSession& client, const std::string& why, Released& released);
  void Release(ClientSession& client, Released& released);

  const table::Lake& lake_;
  const Access& access_;
  const Limits& limits_;
  SessionCount& sessions_;
  /// Ids are this, a serial number and a secret, with dots between them.
  const int64_t instance_ = NewRandomId();

  std::mutex mutex_;
  std::condition_variable unlocked_;
  /// By the token or the user, and by id.
  std::map<std::pair<std::string, std::string>, ClientSessionPtr> clients_;
  int64_t serial_ = 0;
  /// The highest serial number of a client that was forgotten while it held something.
  int64_t forgotten_ = 0;
  bool stopped_ = false;

  Repeater tending_;
};

}  // namespace moulin::server::flight
