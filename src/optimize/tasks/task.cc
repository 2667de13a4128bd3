#include "optimize/tasks/task.h"

#include <algorithm>

#include "common/error.h"
#include "common/text/text.h"
#include "optimize/tasks/merge.h"
#include "optimize/tasks/vacuum.h"

namespace moulin::optimize {

Outcome Perform(const table::Lake& lake, const Task& task) {
  return OutcomeOf([&]() -> Outcome {
    if (task.kind == kCleanup) {
      Vacuum(lake, task.table);
      return {};
    }
    if (!task.Merges())
      return {.done = std::ranges::find(Chores(), task.kind, &Chore::kind)->run(lake, task.table, task.usage)};
    // Readers that need the fold wait for this one. They do not wait for a process, which may be frozen.
    const auto turn = task.kind == kFold ? lake.TakeUpkeepTurn(task.table) : nullptr;
    const auto snapshot = lake.Catalog().Snapshot();
    const table::TablePtr planned = lake.Load(*snapshot, task.table);
    table::NewFiles files(lake);
    return CommitMerge(lake, files, *planned, task.kind, WriteMerge(lake, files, planned, task.kind));
  });
}

Outcome OutcomeOf(const std::function<Outcome()>& attempt) {
  try {
    return attempt();
  } catch (const CancelledError&) {
    throw;
  } catch (const ConflictError&) {
    return {kSuperseded};
  } catch (const std::exception& error) {
    return {.status = kFailed, .error = ValidUtf8(columnar::MessageOf(error))};
  }
}

}  // namespace moulin::optimize
