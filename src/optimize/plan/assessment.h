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
  std::set<std::string> foreseen;
  /// Why some merging is not due yet, if any is on its way.
  std::string waiting;
  /// When something else will be due, if nothing happens to the table before then.
  Millis next = kNever;
};

/// Reads the table's metadata, and gives the facts to the planner. `runs` has the last of each kind of task since
/// `started_at`, when the service began.
Assessment Assess(const table::Lake& lake, catalog::Reader& snapshot, const table::Table& table,
                  const table::Usage& usage, const std::map<std::string, LastRun>& runs, Millis started_at);

}  // namespace moulin::optimize
