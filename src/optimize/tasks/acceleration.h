#pragma once

#include "optimize/tasks/maintenance_kind.h"

namespace moulin::optimize {

/// Indexes new files, and columns that queries keep looking up.
MaintenanceKind IndexKind();
/// Keeps table and partition statistics current.
MaintenanceKind AnalyzeKind();

}  // namespace moulin::optimize
