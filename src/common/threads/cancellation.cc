#include "common/threads/cancellation.h"

#include <mutex>

#include "common/error.h"

namespace moulin {

// The program exports this, so that the copies of this file in its modules use the same.
extern "C" {
constinit thread_local const std::stop_token* moulin_cancel_token = nullptr;
}

CancelScope::CancelScope() : outer_(std::exchange(moulin_cancel_token, &token_)) {}

CancelScope::CancelScope(std::stop_token token) : CancelScope() {
  if (outer_ == nullptr || !outer_->stop_possible() || *outer_ == token) {
    token_ = std::move(token);
    return;
  }
  const std::stop_source either;
  token_ = either.get_token();
  from_own_.emplace(std::move(token), Forward{either});
  from_outer_.emplace(*outer_, Forward{either});
}

CancelScope::~CancelScope() { moulin_cancel_token = outer_; }

std::stop_token CancelToken() { return moulin_cancel_token != nullptr ? *moulin_cancel_token : std::stop_token(); }

bool Cancelled() { return moulin_cancel_token != nullptr && moulin_cancel_token->stop_requested(); }

void CheckCancelled() {
  if (Cancelled()) throw CancelledError("interrupted");
}

void SleepUntil(Deadline time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, CancelToken(), time, [] { return false; });
  CheckCancelled();
}

}  // namespace moulin
