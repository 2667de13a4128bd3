#pragma once

// OAuth2's client credentials, by which Iceberg's clients trade a user and a password for a token.

#include <cstddef>
#include <string>

#include "server/access/access.h"
#include "server/rest/routes.h"

namespace moulin::server::rest {

/// Of a body, which anyone may send.
inline constexpr size_t kMostLoginBytes = 16 << 10;

bool IsLogin(const std::string& method, const std::string& target);
/// Never throws.
RestResponse LogIn(const Access& access, const std::string& target, const std::string& form,
                   const std::string& authorization);

}  // namespace moulin::server::rest
