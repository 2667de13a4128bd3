#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "optimize/plan/planner.h"
#include "optimize/tasks/task.h"

namespace moulin::optimize {

struct Optimizer {
  std::string name;
  /// A process takes the folds and rewrites of its group. A thread has none, and takes all that no process will.
  std::string group;
  Millis started_at = 0;
  Millis seen_at = 0;
  /// Zero while it is idle.
  int64_t task = 0;
  /// A process that has handed its files in need show no more life.
  bool handed_in = false;

  bool IsProcess() const { return !group.empty(); }
};

struct QueueOptions {
  Policy policy = Policy::kQuota;
  int min_threads = 0;
  /// With zero, folds and rewrites wait for processes, and one thread does the rest.
  int max_threads = 2;
  /// A process that is silent for this long loses its task.
  Millis timeout = 30 * kSecond;
};

/// The tasks that are due, and the optimizers that pull them. Safe on any thread.
class Queue {
 public:
  Queue(const table::Lake& lake, QueueOptions options) : lake_(lake), options_(options) {}

  const QueueOptions& Options() const { return options_; }

  /// Makes these the table's tasks, at most one of each kind. One that is running or has waited keeps its place.
  void Plan(ObjectId table, std::vector<Task> wanted);

  /// Gives the optimizer its next task, if there is one. It gives up any that it had.
  std::optional<Task> Take(const std::string& name, const std::string& group);
  /// Returns when there may be a new task, after `longest`, or once the thread is cancelled.
  void Wait(Millis longest);
  /// A sign of life. False if the optimizer does not have that task any more.
  bool Touch(const std::string& name, int64_t task, bool handed_in = false);
  bool Holds(const std::string& name, int64_t task) const;
  /// A task that failed is tried again after a pause.
  void Finish(const std::string& name, const TaskResult& outcome);
  void Leave(const std::string& name);

  /// Has all that waits for a time wait just as long after the clock has gone back by `fall`.
  void SetBack(Millis fall);

  /// Drops the processes that have gone silent. Returns the attempts that have ended since the last call.
  std::vector<Task> Ended();

  /// How many threads have a task, or could start one.
  int ThreadsWanted() const;
  /// The folds and rewrites of a group that are running or could start.
  int64_t Backlog(const std::string& group) const;
  std::vector<Task> Tasks() const;
  std::vector<Optimizer> Optimizers() const;
  /// How many optimizers each table has kept busy, as an average over about an hour.
  std::map<ObjectId, double> Use() const;

 private:
  struct Used {
    double optimizers = 0;
    Millis at = 0;

    double At(Millis now) const;
  };

  bool IsReady(const Task& task) const { return task.optimizer.empty() && task.not_before <= lake_.Now(); }
  bool IsForThreads(const Task& task) const;
  int MostLongTasks() const { return std::max(options_.max_threads - 1, 1); }
  void End(Optimizer& optimizer, const TaskResult& outcome);

  const table::Lake& lake_;
  const QueueOptions options_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  int64_t changes_ = 0;
  std::vector<Task> tasks_;
  std::map<std::string, Optimizer> optimizers_;
  std::map<ObjectId, Used> used_;
  std::vector<Task> ended_;
};

}  // namespace moulin::optimize
