#pragma once

#include <chrono>
#include <mutex>
#include <optional>

#include "storage/s3/sdk.h"

namespace moulin::storage {

/// Remembers for a moment that a service is down, so that the rest of a batch of a thousand files fails at once, and
/// not each after its own retries. Safe on any thread.
class Outage {
 public:
  using Time = std::chrono::steady_clock::time_point;

  /// The error that a request would most likely meet now.
  std::optional<SdkError> Current() const {
    const std::scoped_lock lock(mutex_);
    return std::chrono::steady_clock::now() < until_ ? std::optional(error_) : std::nullopt;
  }

  /// Notes how a request ended after its retries. One that fails while others succeed is no outage.
  template <typename Outcome>
  void Note(Time started, const Outcome& outcome) {
    const Time now = std::chrono::steady_clock::now();
    const std::scoped_lock lock(mutex_);
    if (outcome.IsSuccess() || (StatusOf(outcome.GetError()) > 0 && StatusOf(outcome.GetError()) < 502)) {
      answered_ = now;
      until_ = {};
    } else if (answered_ < started) {
      error_ = outcome.GetError();
      until_ = now + std::chrono::seconds(1);
    }
  }

 private:
  mutable std::mutex mutex_;
  Time answered_;
  Time until_;
  SdkError error_;
};

}  // namespace moulin::storage
