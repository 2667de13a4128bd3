#pragma once

#include "optimize/tasks/routine.h"

namespace moulin::optimize {

/// Indexes new files, and columns that queries keep looking up.
Routine IndexRoutine();
/// Keeps table and partition statistics current.
Routine AnalyzeRoutine();

}  // namespace moulin::optimize
