#include "sql/system_tables/problems_table.h"

#include <algorithm>
#include <tuple>

#include "common/error.h"
#include "connector/fed_streams.h"
#include "dynamic/model/standing.h"
#include "optimize/plan/problems.h"
#include "pipe/problems.h"
#include "stream/problems.h"

namespace moulin::sql {
namespace {

const char* NameOf(table::ProblemKind kind) {
  using enum table::ProblemKind;
  switch (kind) {
    case kPipeBlocked:
      return "pipe_blocked";
    case kPipeInvalid:
      return "pipe_invalid";
    case kFileFailed:
      return "file_failed";
    case kFileSkipped:
      return "file_skipped";
    case kRowsRejected:
      return "rows_rejected";
    case kOutage:
      return "outage";
    case kTableLeftOut:
      return "table_left_out";
    case kSourceTableDropped:
      return "source_table_dropped";
    case kLogRetained:
      return "log_retained";
    case kStreamStale:
      return "stream_stale";
    case kStreamNearlyStale:
      return "stream_nearly_stale";
    case kMaintenanceFailing:
      return "upkeep_failing";
    case kRefreshFailed:
      return "refresh_failed";
    case kLagMissed:
      return "lag_missed";
  }
  throw BugError("a problem is of no known kind");
}

}  // namespace

Listing Problems(table::Transaction& transaction) {
  std::vector<table::Problem> problems = pipe::ProblemsOfLoading(transaction);
  std::ranges::move(stream::ProblemsOfStreams(transaction, connector::StaleRemedy), std::back_inserter(problems));
  std::ranges::move(optimize::ProblemsOfMaintenance(transaction.Snapshot()), std::back_inserter(problems));
  std::ranges::move(dynamic::ProblemsOfDynamicTables(transaction.GetLake(), transaction.Snapshot()),
                    std::back_inserter(problems));
  std::ranges::sort(problems, {}, [](const table::Problem& problem) {
    return std::tie(problem.since, problem.kind, problem.object.db, problem.object.name, problem.message);
  });
  Listing listing("kind text, db_name text, object_name text, since time, message text, remedy text");
  for (const auto& [kind, object, since, message, remedy] : problems) {
    listing.Add({NameOf(kind), TextOrNull(object.db), TextOrNull(object.name), since, message, remedy});
  }
  return listing;
}

}  // namespace moulin::sql
