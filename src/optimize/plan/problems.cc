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
  const std::string retried = "mend the cause; moulin serve then tries again by itself";
  const auto done_by = [&](const std::string& work, const std::string& statement) {
    table::Problem with_fix = problem(work, Formatted("{}, or run {}", retried, statement));
    with_fix.fixes = {{"Try again now", statement}};
    return with_fix;
  };
  MaintenanceKind kind = failure.kind;
  if (kind == kDeletion) return done_by("deleting expired files", "VACUUM");
  if (kind == kReading) return problem("reading the table", "run moulin check, and restore the files that it names");
  const std::string task = Formatted("its {} task", NameOf(kind));
  if (kind == kFold) return done_by(task, "OPTIMIZE " + catalog::AsSql(name));
  if (kind == kRewrite) return done_by(task, Formatted("OPTIMIZE {} MAJOR", catalog::AsSql(name)));
  if (kind == kCleanup) return done_by(task, "VACUUM " + catalog::AsSql(name));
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
