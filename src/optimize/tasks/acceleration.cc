#include "optimize/tasks/acceleration.h"

#include "optimize/tasks/background.h"
#include "table/compaction/index_maintenance.h"
#include "table/compaction/statistics.h"

namespace moulin::optimize {

Routine IndexRoutine() {
  return {.kind = kIndex,
          .due =
              [](const table::Lake& lake, const table::Table& table, const table::Usage& usage) {
                return table.settings.optimizing_enabled ? IndexWorkDue(lake, table, usage) : "";
              },
          .run =
              [](const table::Lake& lake, ObjectId id, const table::Usage& usage) {
                table::BuiltIndexes built;
                InBackground([&] { built = TendIndexes(lake, id, usage); });
                return TaskMetrics{.files_added = built.files, .bytes_added = built.bytes};
              }};
}

Routine AnalyzeRoutine() {
  return {
      .kind = kAnalyze,
      .due = [](const table::Lake& /*lake*/, const table::Table& table,
                const table::Usage& /*usage*/) { return table.settings.optimizing_enabled ? AnalysisDue(table) : ""; },
      .run =
          [](const table::Lake& lake, ObjectId id, const table::Usage& /*usage*/) {
            table::Analysis analysis;
            InBackground([&] { analysis = Analyze(lake, id, false); });
            return TaskMetrics{.files_added = analysis.files, .bytes_added = analysis.bytes};
          }};
}

}  // namespace moulin::optimize
