#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <string>

namespace moulin::server {

/// Slows the guessing of passwords, from however many connections. Logins under one name take turns, and one that fails
/// keeps its turn for a while. Safe on any thread.
class LoginTurns {
 public:
  /// Returns what `is_right` does. Throws UnavailableError, without calling it, if its turn does not come soon.
  bool Try(const std::string& name, const std::function<bool()>& is_right);
  /// What a failure costs.
  static void Pause();

 private:
  /// By the hash of a name, so that names that nobody has take no memory.
  std::array<std::timed_mutex, 1024> turns_;
};

}  // namespace moulin::server
