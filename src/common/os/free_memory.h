#pragma once

#include <cstdint>
#include <thread>

namespace moulin {

/// Memory that one thread has freed is not used by another, so a job whose steps run on several adds up their peaks.
/// While this lives, what is free goes back to the system whenever the process holds more than `bytes`.
class FreeMemoryReturner {
 public:
  explicit FreeMemoryReturner(int64_t bytes);

 private:
  std::jthread thread_;
};

}  // namespace moulin
