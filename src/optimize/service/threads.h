#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "optimize/service/queue.h"

namespace moulin::optimize {

/// The optimizers inside a server, as many as the backlog calls for. For one thread. Destroying it cancels the tasks
/// under way.
class Threads {
 public:
  Threads(const table::Lake& lake, Queue& queue) : lake_(lake), queue_(queue) {}
  ~Threads();

  /// Starts those that are missing. One that is not needed for a few seconds ends by itself.
  void Adjust();

 private:
  struct Thread {
    std::atomic<bool> ended = false;
    std::jthread thread;
  };

  void Work(const std::string& name);

  const table::Lake& lake_;
  Queue& queue_;
  int64_t started_ = 0;
  std::atomic<int> working_ = 0;
  std::list<Thread> threads_;
};

}  // namespace moulin::optimize
