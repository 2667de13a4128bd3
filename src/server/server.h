#pragma once

#include <memory>
#include <string>

#include "optimize/service/queue.h"
#include "server/access/access.h"
#include "table/lake/lake.h"

namespace moulin::server {

struct ServeOptions {
  /// As `--lake` gave it, for the commands that the dashboard spells out.
  std::string lake_location;
  Address http = {"127.0.0.1", 8181};
  Address flight = {"127.0.0.1", 8815};
  Address postgres = {"127.0.0.1", 5433};
  /// Whether the user chose these two. If not, the server does without one that is taken.
  bool flight_required = false;
  bool postgres_required = false;
  /// If it is not empty, only that virtual cluster's pipes are run, and its tables optimized.
  std::string cluster;
  optimize::QueueOptions optimizing;
  AccessOptions access;
};

/// `moulin serve`: runs the lake's pipes and the optimizing service, and answers clients, until it is destroyed. Work
/// that is under way then is cancelled, and commits nothing.
class Server {
 public:
  /// Throws InputError if the options would leave it open to others, and UnavailableError if it cannot listen.
  Server(const table::Lake& lake, const ServeOptions& options);
  ~Server();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace moulin::server
