#include "optimize/service/scheduler.h"

#include <algorithm>
#include <chrono>

#include "common/error.h"
#include "common/text/text.h"
#include "optimize/plan/assessment.h"

namespace moulin::optimize {

bool Share::Owns(ObjectId table, const std::string& group) const {
  std::vector<size_t> servers;
  for (size_t i = 0; i < clusters.size(); ++i) {
    if (clusters[i].empty() || EqualsIgnoreCase(clusters[i], group)) servers.push_back(i);
  }
  return !servers.empty() && servers[table.value % servers.size()] == self;
}

void Scheduler::Tick(const Share& share) {
  // So that among many tables to look at, the first get their tasks soon.
  constexpr Millis kLongestTick = kSecond;
  FollowClock();
  for (const Task& task : queue_.Ended()) NoteEnd(task);
  ReadEvents(share);
  const Millis now = lake_.Now();
  std::vector<std::pair<Millis, ObjectId>> due;
  for (const auto& [id, memory] : tables_) {
    if (std::max(memory.look_at, memory.rested_at) <= now) due.emplace_back(memory.rested_at, id);
  }
  std::ranges::sort(due);
  for (const auto& [rested_at, id] : due) {
    if (lake_.Now() - now > kLongestTick) break;
    if (Look(id, tables_.at(id))) continue;
    queue_.Plan(id, {});
    notes_.erase(id);
    tables_.erase(id);
  }
  PublishStatus();
}

void Scheduler::AfterWrite(const table::Lake& lake, ObjectId table) {
  std::string failure;
  for (const Task& task : AssessAfterWrite(lake, table)) {
    const TaskResult result = Perform(lake, task);
    NoteResult(lake, task, result);
    if (result.status == kFailed && failure.empty())
      failure = Formatted("its {} task: {}", NameOf(task.kind), result.error);
  }
  if (!failure.empty()) throw UnavailableError("{}", failure);
}

void Scheduler::FollowClock() {
  const Millis now = lake_.Now();
  const Millis fall = std::exchange(ticked_at_, now) - now;
  if (fall < kSecond) return;
  queue_.SetBack(fall);
  for (Millis* time : {&started_at_, &published_at_, &compared_at_}) *time -= fall;
  for (auto& [id, memory] : tables_) {
    memory.look_at = memory.rested_at = 0;
    for (auto& [kind, run] : memory.runs) run.ended -= fall;
  }
  // It dates again what the catalog has from the future, before any table is looked at.
  lake_.Catalog().Commit([](catalog::Writer& /*writer*/) {});
}

void Scheduler::ReadEvents(const Share& share) {
  const auto snapshot = lake_.Catalog().Snapshot();
  if (share_ != share) {
    for (const catalog::TableRecord& record : snapshot->Tables()) tables_[record.id].look_at = 0;
    last_event_ = snapshot->LastEventId();
    share_ = share;
  }
  constexpr int64_t kAtOnce = 10'000;
  for (const catalog::EventRecord& event : snapshot->EventsAfter(last_event_, kAtOnce)) {
    last_event_ = event.id;
    if (event.kind != table::kCommitEvent && event.kind != table::kScanEvent) continue;
    TableMemory& memory = tables_[event.table];
    memory.look_at = 0;
    if (event.kind == table::kScanEvent) memory.usage.reset();
  }
}

void Scheduler::NoteEnd(const Task& task) {
  const auto& [status, done, error] = task.outcome;
  // A task that a jump of the clock has made seem long would put off the next for as long.
  const Millis duration = std::clamp<Millis>(task.ended_at - task.started_at, 0, kHour);
  TableMemory& memory = tables_[task.table];
  memory.look_at = 0;
  NoteResult(lake_, task, task.outcome);
  if (status != kFailed) {
    memory.runs[task.kind] = {task.ended_at, duration};
  } else if (const auto record = lake_.Catalog().Snapshot()->FindTable(task.table); record && !record->dropped_at) {
    report_(task.name.ToString(), Formatted("{} failed: {}", NameOf(task.kind), error), true);
  }
  if (done.files_removed + done.files_added > 0) {
    const std::string verb = task.kind == kFold      ? "folded"
                             : task.kind == kRewrite ? "rewrote"
                                                     : NameOf(task.kind) + ":";
    report_(task.name.ToString(),
            Formatted("{} {} as {} in {} ms", verb, Counted(done.files_removed, "file"), done.files_added, duration),
            false);
  }
  ended_.push_back(task);
}

bool Scheduler::Look(ObjectId id, TableMemory& memory) {
  // Unless a server is tied to a cluster, the table need not be read to know whose it is.
  if (std::ranges::all_of(share_->clusters, &std::string::empty) && !share_->Owns(id, "")) return false;
  const Millis start = lake_.Now();
  const auto snapshot = lake_.Catalog().Snapshot();
  const auto record = snapshot->FindTable(id);
  if (!record || record->dropped_at) return false;
  try {
    const table::TablePtr table = lake_.Load(*record);
    if (!share_->Owns(id, table->settings.optimizing_group)) return false;
    if (!memory.usage) memory.usage = table::UsageOf(*snapshot, id, start - kDay);
    Assessment assessment = Assess(lake_, *snapshot, *table, *memory.usage, memory.runs, started_at_);
    queue_.Plan(id, std::move(assessment.tasks));
    // Work that someone else has done, or that has been turned off, is not tried again.
    ForgetMaintenanceFailures(lake_, id, [&](MaintenanceKind kind) { return !assessment.foreseen.contains(kind); });
    memory.look_at = assessment.next;
    // A change may be dated in the future, until a commit dates it again.
    if (assessment.foreseen.contains(kFold)) memory.look_at = std::min(memory.look_at, start + kMinute);
    memory.rested_at = lake_.Now() + std::clamp<Millis>(4 * (lake_.Now() - start), 0, kMinute);
    memory.failures = 0;
    notes_.erase(id);
    if (!assessment.waiting.empty()) notes_[id] = {assessment.waiting};
  } catch (const CancelledError&) {
    throw;
  } catch (const std::exception& error) {
    constexpr Millis kLongestRest = 10 * kSecond;
    notes_[id] = {"The table cannot be read.", ValidUtf8(columnar::MessageOf(error))};
    report_(record->name.ToString(), notes_[id].error, true);
    NoteMaintenanceFailure(lake_, id, kReading, notes_[id].error);
    memory.rested_at = lake_.Now() + std::min(RetryPause(++memory.failures), kLongestRest);
  }
  return true;
}

void Scheduler::PublishStatus() {
  const Millis now = lake_.Now();
  if (now - compared_at_ < kSecond) return;
  compared_at_ = now;
  Status status{queue_.Tasks(), queue_.Optimizers(), notes_};
  // What changes by the mere passing of time is no news.
  for (Optimizer& optimizer : status.optimizers) optimizer.seen_at = 0;
  std::string essence = status.Encode();
  if (essence == published_ && ended_.empty() && now - published_at_ < kPublishInterval) return;
  status.optimizers = queue_.Optimizers();
  status.use = queue_.Use();
  lake_.Catalog().Commit([&](catalog::Writer& writer) {
    for (const Task& task : ended_) AddToHistory(writer, task);
    Publish(writer, server_, now, status.Encode());
  });
  ended_.clear();
  published_ = std::move(essence);
  published_at_ = now;
}

}  // namespace moulin::optimize
