#include "server/postgres/connections.h"

#include "common/scope_exit.h"
#include "server/postgres/conversation.h"
#include "server/postgres/wire/login.h"
#include "server/postgres/wire/responses.h"
#include "sql/state/statement_state.h"

namespace moulin::server::postgres {
namespace {

/// The lake's database that the client asks to start in. Empty for the default.
std::string FirstDatabase(const table::Lake& lake, const std::string& asked, const std::string& user) {
  const auto database = lake.Catalog().Snapshot()->FindObject(catalog::ObjectKind::kDatabase, {"", asked});
  if (database) return database->name.name;
  // Clients fall back on the last two.
  if (asked.empty() || EqualsIgnoreCase(asked, sql::kWorkspace) || asked == user || asked == "postgres") return "";
  throw FatalError(SqlState{"3D000"},
                   "database \"{}\" does not exist; connect to {}, whose schemas are the lake's databases",
                   OnOneLine(asked), sql::kWorkspace);
}

std::string TakeParameter(Properties& parameters, const std::string& name) {
  auto taken = parameters.extract(name);
  return taken ? std::move(taken.mapped()) : "";
}

int32_t RandomKey() { return std::bit_cast<int32_t>(ByteReader(sql::RandomBytes(4), {}).Take<uint32_t>()); }

}  // namespace

Connections::Connections(const table::Lake& lake, const Access& access, SessionCount& sessions)
    : lake_(lake),
      access_(access),
      sessions_(sessions),
      tls_(access.GetTls() ? LoadTls(*access.GetTls()) : nullptr),
      tending_("PostgreSQL's sessions", 50, [this] { Tend(); }) {}

void Connections::Serve(int descriptor) {
  Socket socket(descriptor);
  try {
    Admit(socket);
    return;
  } catch (const DisconnectError&) {
    return;
  } catch (const CancelledError&) {
    RespondWithError(socket.Output(),
                     std::make_exception_ptr(UnavailableError(SqlState{"57P01"}, "the server is stopping")), true);
  } catch (const std::exception&) {
    RespondWithError(socket.Output(), std::current_exception(), true);
  }
  try {
    const CancelScope shield = CancelScope::Shield();
    socket.deadline = Deadline::clock::now() + std::chrono::milliseconds(200);
    socket.Flush();
  } catch (const Error&) {
    // It does not listen.
  }
}

void Connections::Admit(Socket& socket) {
  socket.deadline = Deadline::clock::now() + std::chrono::milliseconds(access_.GetLimits().request_time);
  Startup startup = Negotiate(socket, tls_.get());
  if (startup.kind != Startup::Kind::kCancel) return RunSession(socket, std::move(startup));
  const std::scoped_lock lock(mutex_);
  const auto found = open_.find(startup.process);
  if (found != open_.end() && found->second.secret == startup.secret) found->second.activity->Cancel();
}

void Connections::RunSession(Socket& socket, Startup startup) {
  const std::string user = TakeParameter(startup.parameters, "user");
  sql::SessionRights rights = Authenticate(socket, access_, user);
  rights.client = "postgres";
  const std::string database = FirstDatabase(lake_, TakeParameter(startup.parameters, "database"), user);
  if (!database.empty()) startup.parameters.emplace("search_path", QuoteName(database));
  sessions_.Add();
  const ScopeExit leave([&] { sessions_.Remove(); });

  Activity activity(socket, rights, lake_.Now());
  const Entry entry{RandomKey(), &activity};
  int32_t process = 0;
  for (const std::scoped_lock lock(mutex_); process == 0 || !open_.emplace(process, entry).second;)
    process = RandomKey() & INT32_MAX;
  const ScopeExit forget([&] {
    const std::scoped_lock lock(mutex_);
    open_.erase(process);
  });
  PostgresClient client(lake_, std::move(rights), access_.GetLimits(), activity, *this, process,
                        std::move(startup.parameters));
  Outgoing(socket.Output(), Response::kBackendKey).Add(process).Add(entry.secret);
  try {
    const CancelScope scope(activity.EndToken());
    Converse(socket, client, activity, access_.GetLimits());
  } catch (const CancelledError&) {
    if (!activity.EndToken().stop_requested()) throw;
    throw FatalError(SqlState{"57P01"}, "terminating connection due to administrator command");
  }
}

std::vector<sql::ServedSession> Connections::List() {
  const std::scoped_lock lock(mutex_);
  std::vector<sql::ServedSession> all;
  all.reserve(open_.size());
  for (const auto& [process, entry] : open_) all.emplace_back(entry.activity->Shown()).process = process;
  return all;
}

void Connections::Stop(int32_t process, bool ends) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = open_.find(process); found != open_.end())
    ends ? found->second.activity->End() : found->second.activity->Cancel();
}

void Connections::Tend() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [process, entry] : open_) entry.activity->Tend();
}

}  // namespace moulin::server::postgres
