#pragma once

#include <string>

#include "server/access/access.h"

namespace moulin::server {

/// The logins of browsers. Each is a random ticket, which the browser shows instead of a password. The catalog keeps
/// its digest, so it holds at every server of the lake and through restarts. Safe on any thread.
class BrowserLogins {
 public:
  static constexpr Millis kLifetime = 7 * kDay;
  /// For one user, and for all tokens together. The oldest end first.
  static constexpr size_t kMostAtOnce = 100;

  BrowserLogins(const table::Lake& lake, const Access& access) : lake_(lake), access_(access) {}

  /// Gives a ticket, which is letters and digits. The password may be a token. Throws UnauthenticatedError.
  std::string Begin(const std::string& user, const std::string& password) const;
  /// Throws UnauthenticatedError once the login has been ended or is too old, its user's password has been changed, or
  /// its token is not this server's.
  sql::SessionRights RightsOf(const std::string& ticket) const;
  /// Does nothing for a ticket of no login.
  void End(const std::string& ticket) const;

 private:
  const table::Lake& lake_;
  const Access& access_;
};

}  // namespace moulin::server
