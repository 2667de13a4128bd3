#pragma once

#include <memory>
#include <string>

#include "sql/state/session_rights.h"
#include "table/lake/lake.h"

namespace moulin::server::rest {

/// The catalog's configuration has each client send this header, with a value of its own.
inline constexpr const char* kClientHeader = "X-Moulin-Client";

struct Request {
  std::string method;
  /// The path and the query, as they were sent.
  std::string target;
  std::string body;
  /// The value of kClientHeader, if any.
  std::string client;
  /// That of User-Agent.
  std::string agent;
  sql::Permit permit;
};

struct Response {
  int status = 204;
  /// JSON, or empty.
  std::string body;
};

class Shown;

/// The Iceberg REST catalog: everything under `/v1`. Safe on any thread.
class Routes {
 public:
  explicit Routes(const table::Lake& lake);
  ~Routes();

  /// Never throws. Refuses a write if the permit is read-only.
  Response Handle(const Request& request);

 private:
  const table::Lake& lake_;
  std::unique_ptr<Shown> shown_;
};

/// The protocol's error. By default `type` is the name that Iceberg has for the status.
Response Failure(int status, const std::string& message, const std::string& type = "");

}  // namespace moulin::server::rest
