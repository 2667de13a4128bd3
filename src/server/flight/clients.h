#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>

#include "common/ids.h"
#include "server/access/access.h"
#include "server/background/repeater.h"
#include "server/flight/console.h"
#include "server/flight/run.h"

namespace moulin::server::flight {

struct PreparedStatement {
  std::string handle;
  std::string sql;
  bool in_transaction = false;
  std::shared_ptr<const sql::GivenRows> parameters;
};

/// What the server knows of one Flight session. It has a SQL session only while it needs one, so a client that is
/// merely connected neither counts against the limit nor loses anything by being idle.
struct Client {
  /// Starts each of its handles.
  std::string id;
  sql::Permit permit;

  // For the holder of its Turn.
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
  /// As of the last turn.
  sql::TransactionState state = sql::TransactionState::kNone;
  std::shared_ptr<Run> running;
  /// By ticket, the newest first.
  std::list<std::pair<std::string, std::shared_ptr<Run>>> results;
  /// The most recently used first.
  std::list<PreparedStatement> prepared;
};

using ClientPtr = std::shared_ptr<Client>;

/// The sessions of a server, and the limits on them. Each belongs to the token that began it. Safe on any thread.
class Clients {
 public:
  /// The sole use of a client's SQL session.
  class Turn {
   public:
    Turn(Clients& clients, Client& taken) : client(taken), clients_(clients) {}
    Turn(const Turn&) = delete;
    ~Turn();

    /// Throws NotFoundError, once, if the session has lost something.
    void ReportLoss();

    Client& client;

   private:
    Clients& clients_;
  };

  Clients(const table::Lake& lake, const Access& access);
  ~Clients();

  std::string NewId();
  static std::string NewHandle(const Client& client);

  /// The client that `handle` belongs to, or if that is empty the call's own. Throws NotFoundError.
  ClientPtr Find(const Call& call, const std::string& handle = "");
  /// Waits for the statement before. Throws UnavailableError if there are too many sessions.
  std::shared_ptr<Turn> TakeTurn(const Call& call, Client& client);
  /// Runs `work`, which keeps the turn until it ends.
  std::shared_ptr<Run> Start(std::shared_ptr<Turn> turn, Run::Work work);
  /// Whether its last turn left changes or a snapshot that another session would not see.
  bool InOpenTransaction(const Client& client);
  void Close(const Call& call);

  /// Returns the ticket.
  std::string AddResult(Client& client, std::shared_ptr<Run> run);
  std::shared_ptr<Run> FindResult(Client& client, const std::string& ticket);

  void AddPrepared(Client& client, PreparedStatement prepared);
  /// Throws NotFoundError.
  PreparedStatement FindPrepared(Client& client, const std::string& handle);
  void RemovePrepared(Client& client, const std::string& handle);

  /// Stops all statements, and refuses new ones.
  void Stop();

 private:
  /// What is slow to free, and so is freed outside the mutex.
  struct Released {
    ~Released();

    std::vector<std::unique_ptr<sql::Session>> sessions;
    std::vector<std::unique_ptr<Console>> consoles;
    std::vector<std::shared_ptr<Run>> results;
  };

  bool MayHaveBeenForgotten(const std::string& id) const;
  void ForgetOne();
  void Tend();
  void Expire(Client& client, Released& released);
  void Release(Client& client, Released& released);

  const table::Lake& lake_;
  const Access& access_;
  const Limits& limits_;
  /// Ids are this, a serial number and a secret, with dots between them.
  const int64_t instance_ = NewRandomId();

  std::mutex mutex_;
  std::condition_variable turn_ended_;
  /// By authorization and id.
  std::map<std::pair<std::string, std::string>, ClientPtr> clients_;
  int64_t serial_ = 0;
  /// The highest serial number of a client that was forgotten while it held something.
  int64_t forgotten_ = 0;
  int sessions_ = 0;
  bool stopped_ = false;

  Repeater tending_;
};

}  // namespace moulin::server::flight
