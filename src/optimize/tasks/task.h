#pragma once

#include <string>

#include "optimize/tasks/maintenance_kind.h"
#include "table/lake/maintenance_failures.h"

namespace moulin::optimize {

// Kinds of task, beside those of the other kinds.
inline constexpr const char* kFold = table::kFoldMaintenance;
inline constexpr const char* kRewrite = "rewrite";
inline constexpr const char* kCleanup = table::kCleanupMaintenance;
/// No task, but it can keep failing as one does: reading a table to see what is due.
inline constexpr const char* kReading = "reading";

// How an attempt ends.
inline constexpr const char* kSucceeded = "succeeded";
inline constexpr const char* kFailed = "failed";
/// Another commit did the work, or made its files useless.
inline constexpr const char* kSuperseded = "superseded";

struct TaskResult {
  std::string status = kSucceeded;
  TaskMetrics done;
  std::string error;
};

/// One kind of work on one table. What to do is decided when it starts, on the table as it then is.
struct Task {
  int64_t id = 0;
  ObjectId table;
  catalog::Name name;
  std::string kind;
  std::string reason;
  /// A virtual cluster.
  std::string group;
  double quota = 0;
  double benefit = 0;
  table::Usage usage;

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

/// The outcome of `attempt`, or of what it throws. Only CancelledError passes.
TaskResult ResultOf(const std::function<TaskResult()>& attempt);

}  // namespace moulin::optimize
