#pragma once

#include <string>

#include "optimize/tasks/routine.h"
#include "table/lake/maintenance_failures.h"

namespace moulin::optimize {

/// How an attempt ends.
enum class TaskStatus : uint8_t {
  kSucceeded,
  kFailed,
  /// Another commit did the work, or made its files useless.
  kSuperseded,
};
using enum TaskStatus;

std::string NameOf(TaskStatus status);

struct TaskResult {
  TaskStatus status = kSucceeded;
  TaskMetrics done;
  std::string error;
};

/// One kind of work on one table. What to do is decided when it starts, on the table as it then is.
struct Task {
  int64_t id = 0;
  ObjectId table;
  catalog::Name name;
  MaintenanceKind kind = kFold;
  std::string reason;
  /// A virtual cluster.
  std::string group;
  double quota = 0;
  double benefit = 0;
  table::Usage usage;

  /// Whether a writer waits for it, after its commit. A fold is then left to another that is under way.
  bool by_writer = false;
  Millis queued_at = 0;
  /// Counts from 1.
  int attempt = 1;
  Millis not_before = 0;
  /// Empty while it is queued.
  std::string optimizer;
  Millis started_at = 0;
  Millis ended_at = 0;
  /// Of the last attempt that ended.
  TaskResult outcome;

  /// Whether a process without the catalog can do it.
  bool Merges() const { return kind == kFold || kind == kRewrite; }
  /// Whether it may take minutes.
  bool IsLong() const { return kind != kFold && kind != kCleanup; }
};

/// Does a task in this process, and commits it.
TaskResult Perform(const table::Lake& lake, const Task& task);

/// Keeps a failure in the catalog, where it becomes a problem if it persists, until the same kind of task succeeds.
void NoteResult(const table::Lake& lake, const Task& task, const TaskResult& result);

/// The outcome of `attempt`, or of what it throws. Only CancelledError passes.
TaskResult ResultOf(const std::function<TaskResult()>& attempt);

}  // namespace moulin::optimize
