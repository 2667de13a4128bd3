#pragma once

#include <memory>
#include <string>

#include "sql/state/session_rights.h"
#include "table/lake/lake.h"

namespace moulin::server::rest {

/// The catalog's configuration has each client send this header, with a value of its own.
inline constexpr const char* kClientHeader = "X-Moulin-Client";

struct RestRequest {
  std::string method;
  /// The path and the query, as they were sent.
  std::string target;
  std::string body;
  /// The value of kClientHeader, if any.
  std::string client;
  /// That of User-Agent.
  std::string agent;
  sql::SessionRights rights;
};

struct RestResponse {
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

  /// Never throws. Refuses a write if the rights are read-only.
  RestResponse Handle(const RestRequest& request);

 private:
  const table::Lake& lake_;
  std::unique_ptr<Shown> shown_;
};

/// The protocol's error. By default `type` is the name that Iceberg has for the status.
RestResponse Failure(int status, const std::string& message, const std::string& type = "");

}  // namespace moulin::server::rest
