#include "optimize/service/queue.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "common/format.h"
#include "common/threads/cancellation.h"

namespace moulin::optimize {

double Queue::Used::At(Millis now) const {
  return optimizers * std::exp(static_cast<double>(std::min<Millis>(at - now, 0)) / kHour);
}

void Queue::Plan(ObjectId table, std::vector<Task> wanted) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(tasks_, [&](const Task& task) {
    return task.table == table && task.optimizer.empty() && std::ranges::count(wanted, task.kind, &Task::kind) == 0;
  });
  for (Task& task : wanted) {
    // The planner has not heard of this end yet, and will look again when it has.
    if (std::ranges::any_of(ended_, [&](const Task& t) { return t.table == table && t.kind == task.kind; })) continue;
    const auto known =
        std::ranges::find_if(tasks_, [&](const Task& t) { return t.table == table && t.kind == task.kind; });
    if (known == tasks_.end()) {
      task.id = NewRandomId();
      task.queued_at = lake_.Now();
      tasks_.push_back(std::move(task));
    } else if (known->optimizer.empty()) {
      std::tie(known->name, known->reason, known->group, known->quota, known->benefit, known->usage) =
          std::tie(task.name, task.reason, task.group, task.quota, task.benefit, task.usage);
    }
  }
  ++changes_;
  if (!wanted.empty()) changed_.notify_all();
}

bool Queue::IsForThreads(const Task& task) const {
  const auto serves_it = [&](const auto& entry) {
    return entry.second.IsProcess() && entry.second.group == task.group;
  };
  return !task.Merges() || (options_.max_threads > 0 && std::ranges::none_of(optimizers_, serves_it));
}

std::optional<Task> Queue::Take(const std::string& name, const std::string& group) {
  const std::scoped_lock lock(mutex_);
  const Millis now = lake_.Now();
  Optimizer& optimizer = optimizers_.try_emplace(name, Optimizer{name, group, now}).first->second;
  optimizer.seen_at = now;
  End(optimizer, {.status = kFailed, .error = "the optimizer asked for another task before it had handed this in"});
  // One thread stays free of long tasks, so that folds go on beside them.
  const auto long_on_thread = [&](const Task& task) {
    return task.IsLong() && !task.optimizer.empty() && !optimizers_.at(task.optimizer).IsProcess();
  };
  const bool room_for_long = std::ranges::count_if(tasks_, long_on_thread) < MostLongTasks();
  std::vector<Task*> candidates;
  std::vector<Contender> contenders;
  for (Task& task : tasks_) {
    const bool suits = optimizer.IsProcess() ? task.Merges() && task.group == optimizer.group
                                             : IsForThreads(task) && (room_for_long || !task.IsLong());
    if (!suits || !IsReady(task)) continue;
    const auto used = used_.find(task.table);
    candidates.push_back(&task);
    contenders.push_back({now - std::max(task.queued_at, task.not_before), task.benefit,
                          used != used_.end() && used->second.At(now) > task.quota});
  }
  if (candidates.empty()) return std::nullopt;
  Task& task = *candidates[ChooseNext(options_.policy, contenders)];
  task.optimizer = name;
  task.started_at = now;
  optimizer.task = task.id;
  return task;
}

void Queue::Wait(Millis longest) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, CancelToken(), std::chrono::milliseconds(longest),
                    [&, seen = changes_] { return changes_ != seen; });
}

bool Queue::Touch(const std::string& name, int64_t task, bool handed_in) {
  const std::scoped_lock lock(mutex_);
  const auto found = optimizers_.find(name);
  if (found == optimizers_.end() || found->second.task != task) return false;
  found->second.seen_at = lake_.Now();
  found->second.handed_in |= handed_in;
  return true;
}

bool Queue::Holds(const std::string& name, int64_t task) const {
  const std::scoped_lock lock(mutex_);
  const auto found = optimizers_.find(name);
  return found != optimizers_.end() && found->second.task == task;
}

void Queue::End(Optimizer& optimizer, const TaskResult& outcome) {
  const auto task = std::ranges::find(tasks_, std::exchange(optimizer.task, 0), &Task::id);
  if (task == tasks_.end()) return;
  const Millis now = lake_.Now();
  optimizer.handed_in = false;
  optimizer.seen_at = now;
  task->outcome = outcome;
  task->ended_at = now;
  ended_.push_back(*task);
  Used& used = used_[task->table];
  used = {used.At(now) + (static_cast<double>(now - task->started_at) / kHour), now};
  if (outcome.status != kFailed) {
    tasks_.erase(task);
    return;
  }
  task->optimizer.clear();
  task->not_before = now + RetryPause(task->attempt++);
}

void Queue::Finish(const std::string& name, const TaskResult& outcome) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = optimizers_.find(name); found != optimizers_.end()) End(found->second, outcome);
}

void Queue::Leave(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (auto left = optimizers_.extract(name)) End(left.mapped(), {.status = kFailed, .error = "the optimizer stopped"});
}

void Queue::SetBack(Millis fall) {
  const std::scoped_lock lock(mutex_);
  for (std::vector<Task>* tasks : {&tasks_, &ended_}) {
    for (Task& task : *tasks) {
      for (Millis* time : {&task.queued_at, &task.not_before, &task.started_at, &task.ended_at})
        *time = std::max<Millis>(*time - fall, 0);
    }
  }
  for (auto& [name, optimizer] : optimizers_) optimizer.seen_at -= fall;
  used_.clear();
}

std::vector<Task> Queue::Ended() {
  const std::scoped_lock lock(mutex_);
  const Millis now = lake_.Now();
  for (auto entry = optimizers_.begin(); entry != optimizers_.end();) {
    Optimizer& optimizer = entry->second;
    if (!optimizer.IsProcess() || optimizer.handed_in || now - optimizer.seen_at < options_.timeout) {
      ++entry;
      continue;
    }
    End(optimizer, {.status = kFailed, .error = Formatted("the optimizer was silent for {} ms", options_.timeout)});
    entry = optimizers_.erase(entry);
  }
  if (!ended_.empty()) std::erase_if(used_, [&](const auto& entry) { return now - entry.second.at > kDay; });
  return std::exchange(ended_, {});
}

int Queue::ThreadsWanted() const {
  const std::scoped_lock lock(mutex_);
  int short_tasks = 0;
  int long_tasks = 0;
  for (const Task& task : tasks_) {
    const bool counts =
        task.optimizer.empty() ? IsReady(task) && IsForThreads(task) : !optimizers_.at(task.optimizer).IsProcess();
    if (counts) ++(task.IsLong() ? long_tasks : short_tasks);
  }
  return std::clamp(short_tasks + std::min(long_tasks, MostLongTasks()), options_.min_threads,
                    std::max(options_.max_threads, 1));
}

int64_t Queue::Backlog(const std::string& group) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count_if(
      tasks_, [&](const Task& task) { return task.Merges() && task.group == group && task.not_before <= lake_.Now(); });
}

std::vector<Task> Queue::Tasks() const {
  const std::scoped_lock lock(mutex_);
  return tasks_;
}

std::vector<Optimizer> Queue::Optimizers() const {
  const std::scoped_lock lock(mutex_);
  const auto all = optimizers_ | std::views::values;
  return {all.begin(), all.end()};
}

std::map<ObjectId, double> Queue::Use() const {
  constexpr double kNoticeable = 0.001;
  const std::scoped_lock lock(mutex_);
  std::map<ObjectId, double> use;
  for (const auto& [table, used] : used_) {
    if (const double share = used.At(lake_.Now()); share >= kNoticeable) use[table] = share;
  }
  return use;
}

}  // namespace moulin::optimize
