#include "optimize/service/status.h"

#include <algorithm>

#include "catalog/json_encoding.h"

namespace moulin::optimize {
namespace {

constexpr const char* kServiceState = "optimizing";
constexpr const char* kTaskEvent = "task";
constexpr int64_t kTasksKept = 10'000;

}  // namespace

NLOHMANN_JSON_SERIALIZE_ENUM(TaskStatus, {{kSucceeded, NameOf(kSucceeded)},
                                          {kFailed, NameOf(kFailed)},
                                          {kSuperseded, NameOf(kSuperseded)}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TaskMetrics, files_removed, files_added, bytes_added)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TaskResult, status, done, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Task, id, table, name, kind, reason, group, queued_at, attempt,
                                                optimizer, started_at, ended_at, outcome)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Optimizer, name, group, started_at, seen_at, task)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Note, reason, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Status, tasks, optimizers, notes, use)

std::string Status::Encode() const { return catalog::ToJson(*this); }

void Publish(catalog::Writer& writer, const std::string& server, Millis now, const std::string& encoded_status) {
  writer.PutState(kServiceState, {server, now, encoded_status});
  for (const catalog::StateRecord& state : writer.States(kServiceState)) {
    if (now - state.at > 6 * kPublishInterval) writer.DeleteState(kServiceState, state.name);
  }
}

Status PublishedStatus(catalog::Reader& snapshot, const std::vector<std::string>& servers) {
  Status all;
  for (const catalog::StateRecord& state : snapshot.States(kServiceState)) {
    if (std::ranges::count(servers, state.name) == 0) continue;
    auto status = catalog::FromJson<Status>(state.body, "a server's optimizing");
    std::ranges::move(status.tasks, std::back_inserter(all.tasks));
    std::ranges::move(status.optimizers, std::back_inserter(all.optimizers));
    all.notes.merge(status.notes);
    all.use.merge(status.use);
  }
  return all;
}

void AddToHistory(catalog::Writer& writer, const Task& task) {
  writer.AddEvent({.table = task.table, .kind = kTaskEvent, .at = task.ended_at, .body = catalog::ToJson(task)});
  writer.ForgetEvents(kTaskEvent, task.ended_at - (7 * kDay));
  constexpr int64_t kCountEvery = 256;
  if (NewRandomId() % kCountEvery == 0) writer.KeepLastEvents(kTaskEvent, std::nullopt, kTasksKept);
}

std::vector<Task> History(catalog::Reader& snapshot) {
  std::vector<Task> tasks;
  for (const catalog::EventRecord& event : snapshot.LastEvents(kTaskEvent, std::nullopt, kTasksKept)) {
    tasks.push_back(catalog::FromJson<Task>(event.body, "a task"));
  }
  return tasks;
}

}  // namespace moulin::optimize
