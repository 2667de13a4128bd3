#pragma once

// Why maintenance is due or waits, in whole sentences, as the system tables and the dashboard show it.

#include <string>

#include "optimize/plan/planner.h"
#include "table/lake/maintenance_kind.h"

namespace moulin::optimize {

/// It holds both while the fold waits and once it is due.
std::string FoldReason(const table::Settings& settings, const table::Backlog& backlog);

/// For any other task. `cause` is a clause about the table, such as "a partition has 12 small files". Empty if that is.
std::string TaskReason(table::MaintenanceKind kind, const std::string& cause);

}  // namespace moulin::optimize
