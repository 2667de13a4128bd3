#include "server/flight/clients.h"

#include "common/format.h"
#include "common/text/text.h"
#include "sql/exchange/errors.h"

namespace moulin::server::flight {
namespace {

using namespace std::chrono_literals;
using sql::TransactionState;

/// Of a query that cannot wait for its reader.
constexpr int64_t kMostSetAside = 256 << 20;
constexpr size_t kMostResults = 64;
constexpr size_t kMostPrepared = 256;
/// A client may fetch a result by another connection than it asked by.
constexpr auto kReconnecting = 500ms;
/// Of clients that have no SQL session.
constexpr size_t kMostRemembered = 4096;
constexpr size_t kMostRememberedSql = 64 << 10;

/// Whether another SQL session would serve it as well.
bool NeedsNoSession(const ClientSession& client) {
  return !client.taken && !client.has_state && client.state != TransactionState::kOpen && client.results.empty();
}

bool HoldsNothing(const ClientSession& client) {
  return NeedsNoSession(client) && client.state == TransactionState::kNone && client.transaction.empty() &&
         client.prepared.empty() && client.loss.empty();
}

/// Zero unless `id` is one of this server's.
int64_t SerialOf(const std::string& id, int64_t instance) {
  const std::vector<std::string> parts = Split(id, '.');
  return parts.size() == 3 && ParseInteger(parts[0]) == instance ? ParseInteger(parts[1]).value_or(0) : 0;
}

StatementRun::Work UnderLock(std::shared_ptr<Clients::SessionLock> held, StatementRun::Work work) {
  return [held = std::move(held), work = std::move(work)](StatementRun& run) { work(run); };
}

}  // namespace

Clients::SessionLock::~SessionLock() {
  const std::scoped_lock lock(clients_.mutex_);
  if (client.session) {
    client.state = client.session->Transaction();
  } else {
    clients_.sessions_.Remove();
  }
  client.taken = false;
  clients_.unlocked_.notify_all();
}

void Clients::SessionLock::ReportLoss() {
  if (client.loss.empty()) return;
  client.has_state = false;
  throw sql::NotFoundError("{}, so its settings, temporary tables and any transaction are gone; set them up again",
                           std::exchange(client.loss, {}));
}

Clients::Released::~Released() {
  for (const auto& run : results) run->Close();
}

Clients::Clients(const table::Lake& lake, const Access& access, SessionCount& sessions)
    : lake_(lake),
      access_(access),
      limits_(access.GetLimits()),
      sessions_(sessions),
      tending_("Flight sessions", 50, [this] { Tend(); }) {}

Clients::~Clients() {
  Stop();
  std::unique_lock lock(mutex_);
  unlocked_.wait(lock, [&] { return std::ranges::none_of(clients_, [](auto& entry) { return entry.second->taken; }); });
}

std::string Clients::NewId() {
  const std::scoped_lock lock(mutex_);
  return Formatted("{}.{}.{}", instance_, ++serial_, NewUuid());
}

std::string Clients::NewHandle(const ClientSession& client) { return client.id + "/" + NewUuid(); }

bool Clients::MayHaveBeenForgotten(const std::string& id) const { return SerialOf(id, instance_) <= forgotten_; }

ClientSessionPtr Clients::Find(const FlightCall& call, const std::string& handle) {
  const std::string id = handle.empty() ? call.session : handle.substr(0, handle.rfind('/'));
  sql::SessionRights rights = access_.Authorize(call.authorization);
  rights.client = "flight";
  const bool has_token = rights.role == sql::kAdmin && !access_.IsOpen();
  const std::pair key(has_token ? call.authorization : std::to_string(rights.role.value), id);
  const std::scoped_lock lock(mutex_);
  if (!clients_.contains(key)) {
    if (id != call.session) throw sql::NotFoundError("the server knows no such handle; it may have expired");
    if (clients_.size() >= kMostRemembered + limits_.sessions) ForgetOne();
    const auto client = std::make_shared<ClientSession>(id, std::move(rights));
    if (call.resumes && MayHaveBeenForgotten(id)) {
      client->loss = "the server has restarted, or has forgotten this session";
      client->has_state = true;
    }
    clients_[key] = client;
  }
  const ClientSessionPtr& client = clients_.at(key);
  if (client->closed) throw sql::NotFoundError("the session has been closed");
  client->used = Time::clock::now();
  client->peers.Add(call.peer);
  client->resumed = client->resumed || (call.resumes && id == call.session);
  return client;
}

void Clients::ForgetOne() {
  const auto busy = [](const ClientSessionPtr& client) {
    return client->taken || client->session || client.use_count() > 1;
  };
  const auto oldest = std::ranges::min_element(
      clients_, {}, [&](const auto& entry) { return busy(entry.second) ? Time::max() : entry.second->used; });
  if (busy(oldest->second)) throw UnavailableError("the server has too many calls under way; try again later");
  if (oldest->second->resumed && !HoldsNothing(*oldest->second))
    forgotten_ = std::max(forgotten_, SerialOf(oldest->second->id, instance_));
  clients_.erase(oldest);
}

std::shared_ptr<Clients::SessionLock> Clients::TakeLock(const FlightCall& call, ClientSession& client) {
  Released released;
  std::unique_lock lock(mutex_);
  while (client.taken) {
    if (client.running) client.running->Hurry();
    unlocked_.wait_for(lock, 20ms);
    if (call.cancelled()) throw CancelledError("interrupted");
  }
  if (stopped_) throw UnavailableError("the server is stopping");
  if (client.closed) throw sql::NotFoundError("the session has been closed");
  if (!client.session && sessions_.IsFull()) {
    for (const auto& [key, other] : clients_) {
      std::erase_if(other->results, [](const auto& result) { return result.second->Closed(); });
      if (NeedsNoSession(*other) || (other->closed && !other->taken)) Release(*other, released);
    }
  }
  if (!client.session) sessions_.Add();
  client.taken = true;
  const TransactionState state = client.state;
  lock.unlock();
  auto held = std::make_shared<SessionLock>(*this, client);
  if (client.session) return held;
  client.session = std::make_unique<sql::Session>(lake_, client.rights);
  if (state != TransactionState::kNone) client.session->BeginDeferred();
  if (state == TransactionState::kAborted) client.session->Abort();
  return held;
}

std::shared_ptr<StatementRun> Clients::NewRun(const ClientSession& client) const {
  return std::make_shared<StatementRun>(lake_.Engine(), *client.session, limits_.statement_time, kMostSetAside);
}

std::shared_ptr<StatementRun> Clients::Start(std::shared_ptr<SessionLock> held, StatementRun::Work work) {
  ClientSession& client = held->client;
  const auto run = NewRun(client);
  // The run gets a copy, so that the lock is not ended under the mutex if no thread can be started.
  const StatementRun::Work under_lock = UnderLock(std::move(held), std::move(work));
  const std::scoped_lock lock(mutex_);
  run->WorkApart(under_lock);
  return client.running = run;
}

int64_t Clients::Run(const FlightCall& call, std::shared_ptr<SessionLock> held, StatementRun::Work work) {
  const auto run = NewRun(held->client);
  {
    const std::scoped_lock lock(mutex_);
    held->client.running = run;
  }
  return run->WorkHere(UnderLock(std::move(held), std::move(work)), call.cancelled);
}

bool Clients::InOpenTransaction(const ClientSession& client) {
  const std::scoped_lock lock(mutex_);
  return client.state == TransactionState::kOpen;
}

void Clients::Close(const FlightCall& call) {
  const ClientSessionPtr client = Find(call);
  const std::scoped_lock lock(mutex_);
  client->closed = true;
}

std::string Clients::AddResult(ClientSession& client, std::shared_ptr<StatementRun> run) {
  Released released;
  const std::scoped_lock lock(mutex_);
  std::erase_if(client.results, [](const auto& result) { return result.second->Closed(); });
  if (client.results.size() == kMostResults) {
    released.results.push_back(client.results.back().second);
    client.results.pop_back();
  }
  return client.results.emplace_front(NewHandle(client), std::move(run)).first;
}

std::shared_ptr<StatementRun> Clients::FindResult(ClientSession& client, const std::string& ticket) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [handle, run] : client.results) {
    if (handle == ticket) return run;
  }
  throw sql::NotFoundError("the server has no such result; it has been read, or has expired");
}

void Clients::AddPrepared(ClientSession& client, PreparedStatement prepared) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(client.prepared, [&](const PreparedStatement& old) { return old.handle == prepared.handle; });
  client.prepared.push_front(std::move(prepared));
  // JDBC's driver leaves one open for each use of a Statement, so a new one is not refused.
  if (client.prepared.size() > kMostPrepared) client.prepared.pop_back();
}

PreparedStatement Clients::FindPrepared(ClientSession& client, const std::string& handle) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(client.prepared, handle, &PreparedStatement::handle);
  if (found == client.prepared.end())
    throw sql::NotFoundError("the prepared statement has been closed, or has expired; prepare it again");
  client.prepared.splice(client.prepared.begin(), client.prepared, found);
  return *found;
}

void Clients::RemovePrepared(ClientSession& client, const std::string& handle) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(client.prepared, [&](const PreparedStatement& prepared) { return prepared.handle == handle; });
}

void Clients::Stop() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
}

void Clients::Release(ClientSession& client, Released& released) {
  if (!client.session) return;
  released.sessions.push_back(std::move(client.session));
  released.consoles.push_back(std::move(client.console));
  sessions_.Remove();
}

void Clients::Expire(ClientSession& client, const std::string& why, Released& released) {
  if (client.session && (client.has_state || client.state == TransactionState::kOpen)) client.loss = why;
  if (client.state == TransactionState::kOpen) client.state = TransactionState::kAborted;
  Release(client, released);
  for (const auto& [ticket, run] : std::exchange(client.results, {})) released.results.push_back(run);
  size_t bytes = 0;
  for (PreparedStatement& prepared : client.prepared) prepared.parameters.reset();
  std::erase_if(client.prepared,
                [&](const auto& prepared) { return (bytes += prepared.sql.size()) > kMostRememberedSql; });
}

void Clients::Tend() {
  Released released;
  const std::scoped_lock lock(mutex_);
  const Time now = Time::clock::now();
  std::erase_if(clients_, [&](const auto& entry) {
    ClientSession& client = *entry.second;
    const bool in_call = entry.second.use_count() > 1;
    if (in_call) client.used = now;
    for (const auto& [ticket, run] : client.results) client.used = std::max(client.used, run->Attended());
    std::erase_if(client.results, [](const auto& result) { return result.second->Closed(); });
    const bool idle = now - client.used > std::chrono::milliseconds(limits_.idle_time);
    const bool holds_much = client.running || client.session || !client.results.empty();
    const bool is_gone = holds_much && !in_call && now - client.used > kReconnecting && client.peers.AreGone();
    if (client.running && client.running->Done()) client.running.reset();
    if (client.running) {
      if (stopped_) client.running->Stop(std::make_exception_ptr(UnavailableError("the server is stopping")));
      if (client.closed || is_gone) client.running->Abandon();
      if (idle) client.running->Stop(std::make_exception_ptr(TimeoutError("the result was left unread for too long")));
      client.running->Tend();
    }
    if (client.taken || client.running) return false;
    if (is_gone) Expire(client, "the session's connection was lost", released);
    if (idle || client.closed) {
      Expire(client,
             Formatted("the session was idle for more than the server's limit of {:g} s", limits_.idle_time / 1e3),
             released);
    }
    if (NeedsNoSession(client) && now - client.used > 1s) Release(client, released);
    // One that resumes is remembered for as long as there is room, so that it is not taken for one that was forgotten.
    if (in_call || !(client.closed || (!client.resumed && HoldsNothing(client)))) return false;
    Release(client, released);
    return true;
  });
}

}  // namespace moulin::server::flight
