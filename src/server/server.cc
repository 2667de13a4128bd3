#include "server/server.h"

#include "common/format.h"
#include "server/background/log.h"
#include "server/flight/flight_server.h"
#include "server/http.h"
#include "server/optimizing.h"
#include "server/pipe_scheduler.h"
#include "server/postgres/postgres_port.h"
#include "server/refresher.h"

namespace moulin::server {

struct Server::Parts {
  Parts(const table::Lake& served, const ServeOptions& options)
      : lake(served),
        access(served, options.access, {options.http, options.flight, options.postgres}),
        sessions(options.access.limits.sessions),
        pipes(served, options.cluster),
        optimizing(served, options.optimizing, pipes.ServerId(), [this] { return pipes.OptimizingShare(); }),
        refresher(served, [this] { return pipes.OptimizingShare(); }),
        http({served, access, options.lake_location}, options.http, optimizing),
        flight(served, access, sessions, options.flight, options.flight_required),
        postgres(served, access, sessions, options.postgres, options.postgres_required) {}

  const table::Lake& lake;
  Access access;
  SessionCount sessions;
  PipeScheduler pipes;
  Optimizing optimizing;
  Refresher refresher;
  HttpServer http;
  FlightServer flight;
  PostgresPort postgres;
};

Server::Server(const table::Lake& lake, const ServeOptions& options) : parts_(std::make_unique<Parts>(lake, options)) {
  const Address http = {options.http.host, parts_->http.Port()};
  Log(Severity::kInfo, Formatted("listening on {}://{}", options.access.tls ? "https" : "http", http.ToString()));
}

Server::~Server() {
  parts_.reset();
  Log(Severity::kInfo, "stopped");
}

}  // namespace moulin::server
