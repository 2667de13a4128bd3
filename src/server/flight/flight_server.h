#pragma once

#include <memory>

#include "server/access/access.h"
#include "server/sessions/session_count.h"
#include "table/lake/lake.h"

namespace moulin::server {
namespace flight {
class LakeService;
class Listener;
}  // namespace flight

/// Answers Arrow Flight SQL until it is destroyed. Statements that are under way then are cancelled.
class FlightServer {
 public:
  /// If it cannot listen, it throws UnavailableError if it is `required`, and otherwise logs a warning and does
  /// nothing.
  FlightServer(const table::Lake& lake, const Access& access, SessionCount& sessions, const Address& address,
               bool required);
  ~FlightServer();

 private:
  std::unique_ptr<flight::LakeService> service_;
  std::unique_ptr<flight::Listener> listener_;
};

}  // namespace moulin::server
