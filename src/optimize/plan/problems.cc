#include "optimize/plan/problems.h"

#include "catalog/sql_name.h"
#include "common/format.h"
#include "optimize/tasks/task.h"

namespace moulin::optimize {
namespace {

table::Problem ProblemOf(const table::MaintenanceFailure& failure, const catalog::Name& name) {
  const auto problem = [&](const std::string& work, const std::string& remedy) {
    return table::Problem{table::ProblemKind::kMaintenanceFailing, name, failure.since,
                          Formatted("{} keeps failing: {}", work, failure.error), remedy};
  };
  MaintenanceKind kind = failure.kind;
  const std::string retried = "mend the cause; moulin serve then tries again by itself";
  if (kind == kDeletion) return problem("deleting expired files", retried + ", or run VACUUM");
  if (kind == kReading) return problem("reading the table", "run moulin check, and restore the files that it names");
  const std::string task = Formatted("its {} task", NameOf(kind));
  if (kind == kFold) return problem(task, Formatted("{}, or run OPTIMIZE {}", retried, catalog::AsSql(name)));
  if (kind == kRewrite) return problem(task, Formatted("{}, or run OPTIMIZE {} MAJOR", retried, catalog::AsSql(name)));
  if (kind == kCleanup) return problem(task, Formatted("{}, or run VACUUM {}", retried, catalog::AsSql(name)));
  return problem(task, retried);
}

}  // namespace

std::vector<table::Problem> ProblemsOfMaintenance(catalog::Reader& snapshot) {
  std::vector<table::Problem> problems;
  for (const table::MaintenanceFailure& failure : table::MaintenanceFailures(snapshot)) {
    if (!failure.Persists()) continue;
    const auto record = snapshot.FindTable(failure.table);
    problems.push_back(ProblemOf(failure, record ? record->name : catalog::Name()));
  }
  return problems;
}

}  // namespace moulin::optimize
