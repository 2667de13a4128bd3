#pragma once

#include <functional>
#include <optional>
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

/// What the dashboard shows, and to whom.
struct Site {
  const table::Lake& lake;
  const Access& access;
  /// As the server was given it.
  std::string lake_location;
};

struct PageRequest {
  std::string method;
  /// The path and the query, as they were sent.
  std::string target;
  // The values of these headers.
  std::string host;
  std::string authorization;
  std::string cookies;
  /// Whether the browser speaks HTTPS, to this server or to a proxy.
  bool is_secure = false;
  std::string body;
  /// As Authorize gave them. Absent for what IsPublic.
  std::optional<sql::SessionRights> rights;
  /// Whether nobody waits for the answer any more. Called on another thread.
  std::function<bool()> abandoned;
};

struct PageResponse {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  /// For Set-Cookie, unless it is empty.
  std::string cookie;
};

/// Whether `target` is the page at `/`, something under `/dashboard/`, or `/metrics`.
bool Serves(std::string_view target);
/// Whether it logs a browser in or out.
bool IsLogin(std::string_view target);
/// Whether it needs no login: it is that, or one of the page's files, which hold nothing of the lake.
bool IsPublic(std::string_view target);

/// By the request's cookie, or without one by its Authorization. Throws UnauthenticatedError.
sql::SessionRights Authorize(const Site& site, const PageRequest& request);

/// Never throws. Safe on any thread.
PageResponse Handle(const Site& site, const PageRequest& request);

}  // namespace moulin::server::dashboard
