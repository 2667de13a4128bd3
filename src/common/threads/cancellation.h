#pragma once

// The one way to cancel work. Whoever owns some work, as a session owns its statement, opens a CancelScope around it
// and keeps the std::stop_source. Code below takes no token: it checks, or waits through the functions here.

#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>

namespace moulin {

using Deadline = std::chrono::steady_clock::time_point;

/// While this lives, its thread's work is cancelled once `token` is, or that of a scope around it.
class CancelScope {
 public:
  explicit CancelScope(std::stop_token token);
  CancelScope(const CancelScope&) = delete;
  ~CancelScope();

  /// A scope that hides those around it, for work that has to end well whatever was cancelled.
  static CancelScope Shield() { return {}; }

 private:
  struct Forward {
    std::stop_source to;
    void operator()() { to.request_stop(); }
  };

  CancelScope();

  const std::stop_token* outer_;
  std::stop_token token_;
  std::optional<std::stop_callback<Forward>> from_own_;
  std::optional<std::stop_callback<Forward>> from_outer_;
};

/// That of the calling thread's innermost scope. Outside any, one that is never stopped.
std::stop_token CancelToken();
bool Cancelled();
/// Throws CancelledError if the calling thread's work has been cancelled. So does each wait below, at once.
void CheckCancelled();

void SleepUntil(Deadline time);
inline void Sleep(Deadline::duration time) { SleepUntil(std::chrono::steady_clock::now() + time); }

inline std::unique_lock<std::timed_mutex> Locked(std::timed_mutex& mutex) {
  std::unique_lock lock(mutex, std::defer_lock);
  while (!lock.try_lock_for(std::chrono::milliseconds(50))) CheckCancelled();
  return lock;
}

/// The value of a future, whose own work goes on.
template <typename Future>
decltype(auto) Awaited(Future& future) {
  while (future.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout) CheckCancelled();
  return future.get();
}

/// `work` for another thread, where it is cancelled together with the work of this one.
template <typename Work>
auto CancelledWithCaller(Work work) {
  return [work = std::move(work), token = CancelToken()](auto... arguments) {
    const CancelScope scope(token);
    return work(std::move(arguments)...);
  };
}

}  // namespace moulin
