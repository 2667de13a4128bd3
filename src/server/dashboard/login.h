#pragma once

// How a browser logs in and out. Its ticket travels in a cookie that no script can read, and that no other site's
// page can have sent.

#include <string>

#include "server/dashboard/routes.h"

namespace moulin::server::dashboard {

/// Empty if the request's cookies have none.
std::string TicketOf(const PageRequest& request);

/// The body is a form with `user` and `password`. Throws UnauthenticatedError.
PageResponse LogIn(const Site& site, const PageRequest& request);
PageResponse LogOut(const Site& site, const PageRequest& request);

/// Who is asking, and for an admin also what the page needs to spell out commands for the server's machine.
PageResponse Visitor(const Site& site, const sql::SessionRights& rights);

}  // namespace moulin::server::dashboard
