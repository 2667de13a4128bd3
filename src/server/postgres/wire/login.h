#pragma once

#include "server/access/access.h"
#include "server/postgres/wire/requests.h"

namespace moulin::server::postgres {

/// Reads first messages up to one that asks for a session or a cancel, and starts TLS on the way. With `tls`, there is
/// no session without it.
Startup Negotiate(Socket& socket, SSL_CTX* tls);

/// Has the client prove its password by SCRAM-SHA-256, bound to the TLS channel if it can, unless the server is open.
/// Throws UnauthenticatedError.
sql::SessionRights Authenticate(Socket& socket, const Access& access, const std::string& user);

}  // namespace moulin::server::postgres
