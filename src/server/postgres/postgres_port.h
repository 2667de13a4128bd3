#pragma once

#include <memory>
#include <thread>

#include "server/access/access.h"
#include "server/sessions/session_count.h"

namespace moulin::server {
namespace postgres {
class Connections;
}

/// Answers PostgreSQL's protocol until it is destroyed. Statements that are under way then are cancelled.
class PostgresPort {
 public:
  /// If it cannot listen, it throws UnavailableError if it is `required`, and otherwise logs a warning and does
  /// nothing.
  PostgresPort(const table::Lake& lake, const Access& access, SessionCount& sessions, const Address& address,
               bool required);
  ~PostgresPort();

 private:
  void Accept(int most_connections);

  int listener_ = -1;
  std::unique_ptr<postgres::Connections> connections_;
  std::jthread thread_;
};

}  // namespace moulin::server
