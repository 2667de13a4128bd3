#include "sql/system_tables/problems_table.h"

#include <algorithm>
#include <tuple>

#include "common/error.h"
#include "common/text/text.h"
#include "connector/fed_streams.h"
#include "dynamic/model/standing.h"
#include "iceberg/json/json_writer.h"
#include "optimize/plan/problems.h"
#include "pipe/problems.h"
#include "sql/access/pipe_grants.h"
#include "sql/system_tables/sight.h"
#include "stream/problems.h"
#include "table/admin/lake_problems.h"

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
    case kRowsErased:
      return "rows_erased";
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
    case kDamaged:
      return "damaged";
    case kClockJumped:
      return "clock_jumped";
  }
  throw BugError("a problem is of no known kind");
}

/// A problem does not say what its object is, and a pipe may have the name of a table or a stream. It is shown as the
/// least of those would be.
Sight SightOfProblem(StatementState& state, table::ProblemKind kind, const catalog::Name& name) {
  using enum Securable::Kind;
  if (state.GrantsToBind().IsAdmin()) return Sight::kAll;
  const table::Objects& objects = state.Transaction().GetObjects();
  std::vector<Sight> sights;
  if (objects.Find(catalog::ObjectKind::kPipe, name)) sights.push_back(SightOf(state, kPipe, name));
  if (kind != table::ProblemKind::kPipeBlocked && kind != table::ProblemKind::kPipeInvalid) {
    if (objects.Find(catalog::ObjectKind::kStream, name)) sights.push_back(SightOf(state, kStream, name));
    if (state.Transaction().Snapshot().FindTable(name)) sights.push_back(SightOf(state, kTable, name));
  }
  return sights.empty() ? Sight::kNothing : std::ranges::min(sights);
}

/// Empty for the lake, and for a mirror's table that has no copy.
std::string TypeOfObject(table::Transaction& transaction, table::ProblemKind kind, const catalog::Name& name) {
  using enum table::ProblemKind;
  const bool is_pipe = transaction.GetObjects().Find(catalog::ObjectKind::kPipe, name).has_value();
  if (kind == kPipeBlocked || kind == kPipeInvalid || kind == kLogRetained || (kind == kOutage && is_pipe))
    return "pipe";
  if (kind == kStreamStale || kind == kStreamNearlyStale || kind == kOutage) return "stream";
  if (kind == kRefreshFailed || kind == kLagMissed) return "dynamic table";
  if (transaction.Snapshot().FindTable(name)) return "table";
  return is_pipe ? "pipe" : "";
}

std::string JsonOfFixes(const std::vector<table::Fix>& fixes) {
  iceberg::JsonWriter out;
  out.BeginArray();
  for (const auto& [label, statement, loss] : fixes) {
    out.BeginObject().Key("label").String(label).Key("statement").String(ValidUtf8(statement));
    if (!loss.empty()) out.Key("loss").String(ValidUtf8(loss));
    out.EndObject();
  }
  return out.EndArray().Finish();
}

}  // namespace

Listing Problems(StatementState& state) {
  table::Transaction& transaction = state.Transaction();
  const table::Lake& lake = transaction.GetLake();
  std::vector<table::Problem> problems;
  const auto add = [&](const std::function<std::vector<table::Problem>()>& find) {
    try {
      std::ranges::move(find(), std::back_inserter(problems));
    } catch (const CorruptError& error) {
      problems.push_back({table::ProblemKind::kDamaged,
                          {},
                          0,
                          Formatted("some problems may be missing here, as {}", error.what()),
                          "run moulin check"});
    }
  };
  add([&] { return table::ProblemsOfLake(lake, transaction.Snapshot()); });
  add([&] { return pipe::ProblemsOfLoading(transaction); });
  add([&] { return stream::ProblemsOfStreams(transaction, {connector::StaleRemedy, connector::StaleFixes}); });
  add([&] { return optimize::ProblemsOfMaintenance(transaction.Snapshot()); });
  add([&] { return dynamic::ProblemsOfDynamicTables(lake, transaction.Snapshot()); });
  // They have their rows here, and need no warning besides.
  transaction.Snapshot().TakeLeftOut();
  std::ranges::sort(problems, {}, [](const table::Problem& problem) {
    return std::tie(problem.since, problem.kind, problem.object.db, problem.object.name, problem.message);
  });
  Listing listing(
      "kind text, db_name text, object_name text, since time, message text, remedy text, object_type text, fixes text");
  for (const auto& [kind, object, since, message, remedy, fixes] : problems) {
    Sight sight = Sight::kNothing;
    std::string type;
    try {
      sight = SightOfProblem(state, kind, object);
      type = TypeOfObject(transaction, kind, object);
    } catch (const CorruptError&) {
      // Nothing says whose a damaged object is, so only an admin is told of it.
    }
    if (sight == Sight::kNothing) continue;
    const bool is_whole = sight == Sight::kAll;
    listing.Add({NameOf(kind), TextOrNull(object.db), TextOrNull(object.name),
                 since != 0 ? std::optional(since) : std::nullopt, is_whole ? message : kHiddenError,
                 is_whole ? remedy : "tell the owner", TextOrNull(type), is_whole ? JsonOfFixes(fixes) : "[]"});
  }
  return listing;
}

}  // namespace moulin::sql
