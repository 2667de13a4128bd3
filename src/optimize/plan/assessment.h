#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "optimize/plan/planner.h"
#include "optimize/tasks/task.h"

namespace moulin::optimize {

/// What a table needs.
struct Assessment {
  /// Those that are due now.
  std::vector<Task> tasks;
  /// The kinds of task that are due now or later.
  std::set<MaintenanceKind> foreseen;
  /// Why a compaction is on its way, if one is but is not due yet. A fold's reason is told from the backlog when asked.
  std::string waiting;
  /// When something else will be due, if nothing happens to the table before then.
  Millis next = kNever;
};

/// Reads the table's metadata, and gives the facts to the planner. `runs` has the last of each kind of task since
/// `started_at`, when the service began.
Assessment Assess(const table::Lake& lake, catalog::Reader& snapshot, const table::Table& table,
                  const table::Usage& usage, const std::map<MaintenanceKind, LastRun>& runs, Millis started_at);

/// The same for a writer that has just committed to the table, or has purged it: the tasks that cannot wait.
std::vector<Task> AssessAfterWrite(const table::Lake& lake, ObjectId table);

}  // namespace moulin::optimize
