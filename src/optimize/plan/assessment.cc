#include "optimize/plan/assessment.h"

#include <algorithm>

#include "optimize/plan/reasons.h"
#include "table/cleanup/snapshot_sampling.h"
#include "table/compaction/rewrite.h"

namespace moulin::optimize {

Assessment Assess(const table::Lake& lake, catalog::Reader& snapshot, const table::Table& table,
                  const table::Usage& usage, const std::map<MaintenanceKind, LastRun>& runs, Millis started_at) {
  const catalog::TableRecord& record = table.record;
  const table::Settings& settings = table.settings;
  const auto last = [&](MaintenanceKind kind) { return runs.contains(kind) ? runs.at(kind) : LastRun(); };
  const Millis started_looking = lake.Now();
  Assessment assessment;
  const auto consider = [&](MaintenanceKind kind, const Due& due, int64_t files = 0) {
    const Task task{.table = record.id,
                    .name = record.name,
                    .kind = kind,
                    .reason = kind == kFold ? due.reason : TaskReason(kind, due.reason),
                    .group = settings.optimizing_group,
                    .quota = settings.optimizing_quota,
                    .benefit = Benefit(usage.scans, files),
                    .usage = usage};
    if (due.at != kNever) assessment.foreseen.insert(kind);
    if (due.at <= lake.Now()) return assessment.tasks.push_back(task);
    assessment.next = std::min(assessment.next, due.at);
    if (kind == kRewrite) assessment.waiting = task.reason;
  };

  if (table.HasPendingChanges()) {
    const table::Backlog backlog = BacklogOf(lake, table);
    const Millis oldest =
        snapshot.Transactions(record.id, record.watermark, record.watermark.Next()).at(0).committed_at;
    consider(kFold, PlanFold(settings, backlog, oldest, last(kFold)), backlog.files);
  }
  if (settings.optimizing_enabled) {
    consider(kRewrite, Spaced(RewriteDue(lake, table), last(kRewrite)),
             table::SummaryNumber(table.Base().CurrentSnapshot(), "total-delete-files"));
    // A table goes idle, and files grow old, without any event.
    if (const auto idle = IdleFrom(table); idle && *idle >= started_looking)
      assessment.next = std::min(assessment.next, *idle);
    if (settings.full_interval > 0) {
      assessment.next = std::min(assessment.next, lake.Now() + std::max(settings.full_interval / 4, kSecond));
    }
  }
  for (const Routine& routine : Routines()) {
    if (routine.due) consider(routine.kind, Spaced(routine.due(lake, table, usage), last(routine.kind)));
    const Millis every = routine.every ? std::min(routine.every(settings), 365 * kDay) : 0;
    if (every == 0) continue;
    // First runs are spread over an hour, so that they do not all come at once, and a restart cannot put one off for
    // ever.
    const Millis first = started_at + std::min(every, kHour) - (record.id.value % std::min(every / 2 + 1, kHour / 2));
    consider(routine.kind, {runs.contains(routine.kind) ? last(routine.kind).ended + every : first,
                            "that is done at regular intervals"});
  }
  Millis last_commit = 0;
  for (const table::MetadataPtr& store : table.stores) {
    if (store) last_commit = std::max(last_commit, store->last_updated);
  }
  // Until the service has cleaned it, all that is known is that it was clean when it was made.
  const LastRun cleanup = runs.contains(kCleanup) ? last(kCleanup) : LastRun{record.created_at};
  const Millis grace = HoldsMuchOfThePast(table) ? GraceOf(table) : 0;
  consider(kCleanup, {NextCleanup(settings, record.created_at, last_commit, cleanup.ended - cleanup.duration, grace),
                      "versions, changes or files may have expired"});
  return assessment;
}

std::vector<Task> AssessAfterWrite(const table::Lake& lake, ObjectId table) {
  const auto snapshot = lake.Catalog().Snapshot();
  const auto record = snapshot->FindTable(table);
  if (!record || record->dropped_at) return {{.kind = kDeletion}};
  const table::TablePtr written = lake.Load(*record);
  std::vector<Task> tasks;
  for (const MaintenanceKind kind : PlanAfterWrite(written->settings, BacklogOf(lake, *written), record->last_txn)) {
    tasks.push_back(
        {.table = kind == kDeletion ? ObjectId() : table, .name = record->name, .kind = kind, .by_writer = true});
  }
  return tasks;
}

}  // namespace moulin::optimize
