#pragma once

#include <vector>

#include "optimize/tasks/maintenance_kind.h"

namespace moulin::optimize {

/// Compacting the logs and manifests, choosing buckets and a sort order, and removing orphans and expired rows.
std::vector<MaintenanceKind> TableKinds();

}  // namespace moulin::optimize
