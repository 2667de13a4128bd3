#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "optimize/service/queue.h"
#include "optimize/service/remote_task.h"

namespace moulin::optimize {

/// The service's side of optimizer processes: it hands them orders, and commits the files that they hand in. Safe on
/// any thread.
class Dispatcher {
 public:
  Dispatcher(const table::Lake& lake, Queue& queue) : lake_(lake), queue_(queue) {}

  std::optional<RemoteTask> Poll(const OptimizerMessage& message);
  // These two return false if the task is not that optimizer's any more.
  bool Heartbeat(const OptimizerMessage& message);
  bool HandIn(const OptimizerMessage& message);
  void Leave(const OptimizerMessage& message) { queue_.Leave(message.optimizer); }
  int64_t Backlog(const std::string& group) const { return queue_.Backlog(group); }

  /// Lets go of the files that were kept for optimizers which have since been dropped.
  void Tidy();

 private:
  struct Assignment {
    Task task;
    /// Keeps the files that the optimizer reads, and those that it writes, from cleanup.
    std::unique_ptr<catalog::Reader> snapshot;
    table::TablePtr planned;
  };

  TaskResult Commit(const Assignment& assignment, const table::Folded& written) const;

  const table::Lake& lake_;
  Queue& queue_;
  std::mutex mutex_;
  /// By optimizer.
  std::map<std::string, Assignment> assignments_;
};

}  // namespace moulin::optimize
