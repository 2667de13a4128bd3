#include "optimize/tasks/task.h"

#include <algorithm>

#include "common/error.h"
#include "common/text/text.h"
#include "optimize/tasks/merge.h"
#include "optimize/tasks/vacuum.h"
#include "table/lake/dropped_table.h"

namespace moulin::optimize {

std::string NameOf(TaskStatus status) {
  return status == kSucceeded ? "succeeded" : status == kFailed ? "failed" : "superseded";
}

TaskResult Perform(const table::Lake& lake, const Task& task) {
  return ResultOf([&]() -> TaskResult {
    if (task.kind == kDeletion) {
      table::PurgeDroppedTables(lake);
      const auto [count, is_some_held] = table::DeleteGarbage(lake);
      // A pass that could try nothing does not show that an earlier failure is over.
      return {count == 0 && is_some_held ? kSuperseded : kSucceeded};
    }
    if (task.kind == kCleanup) {
      task.by_writer ? VacuumAfterWrite(lake, task.table) : Vacuum(lake, task.table);
      return {};
    }
    if (!task.Merges())
      return {.done = std::ranges::find(Routines(), task.kind, &Routine::kind)->run(lake, task.table, task.usage)};
    // Readers that need the fold wait for this one. They do not wait for a process, which may be frozen.
    const auto held = task.kind == kFold ? lake.TakeMaintenanceLock(task.table, !task.by_writer) : nullptr;
    if (task.kind == kFold && !held) return {kSuperseded};
    const auto snapshot = lake.Catalog().Snapshot();
    const table::TablePtr planned = WithRowsInFiles(lake, lake.Load(*snapshot, task.table));
    table::NewFiles files(lake);
    return CommitMerge(lake, files, *planned, task.kind, WriteMerge(lake, files, planned, task.kind));
  });
}

void NoteResult(const table::Lake& lake, const Task& task, const TaskResult& result) {
  if (result.status == kFailed) NoteMaintenanceFailure(lake, task.table, task.kind, result.error);
  if (result.status != kSucceeded) return;
  ForgetMaintenanceFailures(lake, task.table, [&](MaintenanceKind kind) { return kind == task.kind; });
}

TaskResult ResultOf(const std::function<TaskResult()>& attempt) {
  try {
    return attempt();
  } catch (const CancelledError&) {
    throw;
  } catch (const ConflictError&) {
    return {kSuperseded};
  } catch (const table::DroppedTableError&) {
    return {kSuperseded};
  } catch (const std::exception& error) {
    return {.status = kFailed, .error = ValidUtf8(columnar::MessageOf(error))};
  }
}

}  // namespace moulin::optimize
