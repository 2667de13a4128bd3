#pragma once

#include <atomic>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin::server {

/// The sessions that a server has open, by all its protocols. Safe on any thread.
class SessionCount {
 public:
  explicit SessionCount(int most) : most_(most) {}

  bool IsFull() const { return open_ >= most_; }
  /// Throws UnavailableError if it is full.
  void Add() {
    if (++open_ <= most_) return;
    --open_;
    throw UnavailableError(SqlState{"53300"},
                           "the server has its limit of {}; try again later, or raise --max-sessions",
                           Counted(most_, "busy session"));
  }
  void Remove() { --open_; }

 private:
  const int most_;
  std::atomic<int> open_ = 0;
};

}  // namespace moulin::server
