#pragma once

#include "server/flight/modules/bridge.h"

namespace moulin::server::flight {

/// Has every call checked for its token, and given a session, before it is handled.
///
/// A new session's id is sent as the protocol's cookie. ADBC's driver keeps no cookies unless it is told to, but it
/// does adopt a bearer token that the server sends. So the id also goes out as one, wrapped around the client's own
/// authorization, which is still checked at each call. That is also the answer to a handshake.
void AddGate(af::FlightServerOptions& options, FlightService& service);

/// The call as the gate let it in.
const FlightCall& CallOf(const af::ServerCallContext& context);

/// Tells the client to drop its session's cookie.
void ExpireCookie(const af::ServerCallContext& context);

}  // namespace moulin::server::flight
