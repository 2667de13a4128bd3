#pragma once

#include <atomic>

namespace moulin {

/// Lets one piece of work be cancelled while the rest of the process goes on. While this lives, its thread and the
/// Helpers that the thread starts count as cancelled once `flag` is set.
class CancelScope {
 public:
  /// `flag` may be null.
  explicit CancelScope(const std::atomic<bool>* flag);
  CancelScope(const CancelScope&) = delete;
  ~CancelScope();

  /// The calling thread's, or null.
  static const std::atomic<bool>* Flag();
  static bool Cancelled();

 private:
  const std::atomic<bool>* outer_;
};

}  // namespace moulin
