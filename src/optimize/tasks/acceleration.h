#pragma once

#include "optimize/tasks/maintenance_kind.h"

namespace moulin::optimize {

/// Indexes new files, and columns that queries keep looking up.
Chore IndexChore();
/// Keeps table and partition statistics current.
Chore AnalyzeChore();

}  // namespace moulin::optimize
