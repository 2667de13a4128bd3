#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

namespace moulin {

/// A bound on how many threads work at once, shared by those that hold a Place in it. Safe on any thread.
class ThreadBudget {
 public:
  explicit ThreadBudget(int threads) : free_(threads) {}

  /// While it lives, its thread counts against the budget, and so do the Helpers that the thread starts.
  class Place {
   public:
    /// Waits for a free one, first come first served, or throws CancelledError. A null `budget` bounds nothing.
    explicit Place(ThreadBudget* budget);
    Place(const Place&) = delete;
    ~Place();

   private:
    ThreadBudget* budget_;
  };

  /// While it lives, its thread leaves its place, if it has one, to others. For a wait that may be long.
  class Away {
   public:
    Away();
    Away(const Away&) = delete;
    ~Away();

   private:
    ThreadBudget* budget_;
  };

 private:
  friend class Helpers;

  /// Waits for a place, and gives it to this thread. One that is cancelled gets it at once, beyond the bound.
  void Enter();
  void Leave();

  /// Takes up to `wanted` places that nobody is waiting for.
  size_t TakeSpare(size_t wanted);
  void Release(size_t places);
  void WakeFirst();

  std::mutex mutex_;
  int64_t free_;
  /// Each waits on its own, so that a free place wakes only the first.
  std::list<std::condition_variable_any> waiting_;
};

/// Up to `wanted` more threads that each run `work`: as many as the calling thread's budget has to spare, and the
/// system can start. Destroying this waits for them.
class Helpers {
 public:
  Helpers(size_t wanted, const std::function<void()>& work);
  Helpers(const Helpers&) = delete;
  ~Helpers();

 private:
  ThreadBudget* budget_;
  size_t places_;
  std::vector<std::thread> threads_;
};

/// Calls `work` with each index below `count`, started in order, on up to `threads` threads including this one.
/// After a call throws no more are started, and the first exception is rethrown once the others have returned.
/// A loop inside a parallel loop stays on its own thread.
void ParallelFor(int threads, size_t count, const std::function<void(size_t)>& work);

/// The same for requests to a distant store, which mostly wait. They get many threads whatever the caller's budget,
/// also inside a parallel loop.
void SideBySide(size_t count, const std::function<void(size_t)>& request);

}  // namespace moulin
