#include "common/threads/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <utility>

#include "common/scope_exit.h"
#include "common/threads/cancellation.h"
#include "common/threads/scan_meter.h"

namespace moulin {
namespace {

thread_local ThreadBudget* own_budget = nullptr;
thread_local bool in_loop = false;

}  // namespace

ThreadBudget::Place::Place(ThreadBudget* budget) : budget_(budget) {
  if (budget_ == nullptr) return;
  budget_->Enter();
  if (!Cancelled()) return;
  budget_->Leave();
  CheckCancelled();
}

ThreadBudget::Place::~Place() {
  if (budget_ != nullptr) budget_->Leave();
}

ThreadBudget::Away::Away() : budget_(own_budget) {
  if (budget_ != nullptr) budget_->Leave();
}

ThreadBudget::Away::~Away() {
  if (budget_ != nullptr) budget_->Enter();
}

void ThreadBudget::Enter() {
  std::unique_lock lock(mutex_);
  const auto own = waiting_.emplace(waiting_.end());
  own->wait(lock, CancelToken(), [&] { return free_ > 0 && own == waiting_.begin(); });
  waiting_.erase(own);
  --free_;
  WakeFirst();
  own_budget = this;
}

void ThreadBudget::Leave() {
  own_budget = nullptr;
  Release(1);
}

size_t ThreadBudget::TakeSpare(size_t wanted) {
  const std::scoped_lock lock(mutex_);
  const size_t taken = waiting_.empty() && free_ > 0 ? std::min<size_t>(wanted, free_) : 0;
  free_ -= static_cast<int64_t>(taken);
  return taken;
}

void ThreadBudget::Release(size_t places) {
  const std::scoped_lock lock(mutex_);
  free_ += static_cast<int64_t>(places);
  WakeFirst();
}

void ThreadBudget::WakeFirst() {
  if (free_ > 0 && !waiting_.empty()) waiting_.front().notify_one();
}

Helpers::Helpers(size_t wanted, const std::function<void()>& work)
    : budget_(own_budget), places_(budget_ != nullptr ? budget_->TakeSpare(wanted) : wanted) {
  try {
    for (size_t i = 0; i < places_; ++i) {
      threads_.emplace_back(CancelledWithCaller([work, budget = budget_, meter = ScanMeter::Current()] {
        const ScanMeter::Scope metered(meter);
        own_budget = budget;
        work();
      }));
    }
  } catch (const std::exception&) {
    // The system has no more threads. The caller does the work with those that it got.
  }
}

Helpers::~Helpers() {
  for (std::thread& thread : threads_) thread.join();
  if (budget_ != nullptr) budget_->Release(places_);
}

void ParallelFor(int threads, size_t count, const std::function<void(size_t)>& work) {
  if (in_loop || threads <= 1 || count <= 1) {
    for (size_t i = 0; i < count; ++i) work(i);
    return;
  }
  std::atomic<size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto run = [&] {
    in_loop = true;
    try {
      for (size_t i = next++; i < count && !failed; i = next++) work(i);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    in_loop = false;
  };
  {
    const Helpers helpers(std::min<size_t>(threads, count) - 1, run);
    run();
  }
  if (failure) std::rethrow_exception(failure);
}

void SideBySide(size_t count, const std::function<void(size_t)>& request) {
  constexpr int kRequestsInFlight = 64;
  const ScopeExit restore([budget = std::exchange(own_budget, nullptr), was_in_loop = std::exchange(in_loop, false)] {
    own_budget = budget;
    in_loop = was_in_loop;
  });
  ParallelFor(kRequestsInFlight, count, request);
}

}  // namespace moulin
