#pragma once

#include "server/postgres/portals.h"

namespace moulin::server::postgres {

/// Answers the messages of a client that has logged in, until it leaves. Throws what has to end the connection.
void Converse(Socket& socket, PostgresClient& client, Activity& activity, const Limits& limits);

}  // namespace moulin::server::postgres
