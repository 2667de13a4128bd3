#pragma once

#include <functional>
#include <string>
#include <vector>

#include "table/lake/lake.h"
#include "table/lake/maintenance_kind.h"
#include "table/lake/metrics.h"

namespace moulin::optimize {

using table::MaintenanceKind;
using enum MaintenanceKind;

/// What a task did.
struct TaskMetrics {
  int64_t files_removed = 0;
  int64_t files_added = 0;
  int64_t bytes_added = 0;
};

/// A kind of maintenance that runs on the service's own threads. It has `due` or `every`.
struct Routine {
  MaintenanceKind kind = kFold;
  /// Why it should run now, in words for the user, or nothing. Asked whenever the table has been written or read, so it
  /// reads only metadata. Once `run` has succeeded it says nothing until something changes.
  std::function<std::string(const table::Lake&, const table::Table&, const table::Usage&)> due;
  /// The time between two runs. Zero is never.
  std::function<Millis(const table::Settings&)> every;
  /// Takes what locks it needs, and commits.
  std::function<TaskMetrics(const table::Lake&, ObjectId, const table::Usage&)> run;
};

const std::vector<Routine>& Routines();

}  // namespace moulin::optimize
