#pragma once

#include <functional>
#include <string>

#include "sql/state/session_rights.h"
#include "table/lake/lake.h"

namespace moulin::server::dashboard {

/// What `information_schema` has on tables, pipes, streams and optimizers, in Prometheus's text format. Throws what
/// its queries do.
std::string Metrics(const table::Lake& lake, const sql::SessionRights& rights, const std::function<bool()>& abandoned);

}  // namespace moulin::server::dashboard
