#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "server/access/access.h"
#include "table/lake/lake.h"

namespace moulin::server::dashboard {

/// The page takes scripts, styles and data only from its own server, cannot turn text into markup, and cannot be
/// framed.
inline constexpr const char* kContentSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

struct PageRequest {
  std::string method;
  /// The path and the query, as they were sent.
  std::string target;
  std::string body;
  sql::SessionRights rights;
  /// Whether nobody waits for the answer any more. Called on another thread.
  std::function<bool()> abandoned;
};

struct PageResponse {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
};

/// Whether `target` is the page at `/`, something under `/dashboard/`, or `/metrics`.
bool Serves(std::string_view target);

/// Never throws. Safe on any thread.
PageResponse Handle(const table::Lake& lake, const Limits& limits, const PageRequest& request);

}  // namespace moulin::server::dashboard
