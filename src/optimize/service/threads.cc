#include "optimize/service/threads.h"

#include "common/error.h"
#include "common/threads/cancellation.h"

namespace moulin::optimize {

Threads::~Threads() {
  for (Thread& running : threads_) running.thread.request_stop();
}

void Threads::Adjust() {
  threads_.remove_if([](const Thread& thread) { return thread.ended.load(); });
  for (int missing = queue_.ThreadsWanted() - working_; missing > 0; --missing) {
    ++working_;
    Thread& added = threads_.emplace_back();
    added.thread = std::jthread([this, &added, name = Formatted("thread-{}", ++started_)](const std::stop_token& stop) {
      const CancelScope scope(stop);
      Work(name);
      queue_.Leave(name);
      added.ended = true;
    });
  }
}

void Threads::Work(const std::string& name) {
  constexpr Millis kLongestIdle = 5 * kSecond;
  for (Millis busy_at = lake_.Now(); !Cancelled();) {
    if (const std::optional<Task> task = queue_.Take(name, "")) {
      try {
        queue_.Finish(name, Perform(lake_, *task));
      } catch (const CancelledError&) {
        break;
      }
      busy_at = lake_.Now();
      continue;
    }
    int working = working_;
    if (lake_.Now() - busy_at > kLongestIdle && working > queue_.ThreadsWanted() &&
        working_.compare_exchange_strong(working, working - 1)) {
      return;
    }
    queue_.Wait(kSecond);
  }
  --working_;
}

}  // namespace moulin::optimize
