#include "pipe/problems.h"

#include "catalog/sql_name.h"
#include "pipe/pipe.h"

namespace moulin::pipe {

std::vector<table::Problem> ProblemsOfLoading(table::Transaction& transaction) {
  std::vector<table::Problem> problems;
  for (catalog::ObjectRecord& record : transaction.GetObjects().List(catalog::ObjectKind::kPipe)) {
    const Pipe pipe = Pipe::From(std::move(record));
    if (pipe.state.invalid_reason.empty()) continue;
    problems.push_back(
        {table::ProblemKind::kPipeInvalid, pipe.record.name, pipe.record.modified_at, pipe.state.invalid_reason,
         Formatted("mend that, then run ALTER PIPE {} SET PIPE_EXECUTION_PAUSED = false", AsSql(pipe.record.name))});
  }
  return problems;
}

}  // namespace moulin::pipe
