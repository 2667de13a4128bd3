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

  std::optional<Order> Poll(const Message& message);
  // These two return false if the task is not that optimizer's any more.
  bool Heartbeat(const Message& message);
  bool HandIn(const Message& message);
  void Leave(const Message& message) { queue_.Leave(message.optimizer); }
  int64_t Backlog(const std::string& group) const { return queue_.Backlog(group); }

  /// Lets go of the files that were kept for optimizers which have since been dropped.
  void Tidy();

 private:
  struct Loan {
    Task task;
    /// Keeps the files that the optimizer reads, and those that it writes, from cleanup.
    std::unique_ptr<catalog::Reader> snapshot;
    table::TablePtr planned;
  };

  Outcome Commit(const Loan& loan, const table::Folded& written) const;

  const table::Lake& lake_;
  Queue& queue_;
  std::mutex mutex_;
  /// By optimizer.
  std::map<std::string, Loan> loans_;
};

}  // namespace moulin::optimize
