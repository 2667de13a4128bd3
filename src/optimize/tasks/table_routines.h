#pragma once

#include <vector>

#include "optimize/tasks/routine.h"

namespace moulin::optimize {

/// Compacting the logs and manifests, choosing buckets and a sort order, and removing orphans and expired rows.
std::vector<Routine> TableRoutines();

}  // namespace moulin::optimize
