#pragma once

#include "dynamic/run/query_session.h"

namespace moulin::sql {

/// A dynamic::OpenSession.
std::unique_ptr<dynamic::QuerySession> OpenRefreshSession(const table::Lake& lake,
                                                          const dynamic::Declaration& declared);

}  // namespace moulin::sql
