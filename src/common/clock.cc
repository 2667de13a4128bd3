#include "common/clock.h"

#include <sys/sysinfo.h>

#include <fstream>

namespace moulin {

ClockReading SystemClock::Read() const {
  static const int64_t kBoot = [] {
    // The first group of a random UUID.
    int64_t id = 0;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> std::hex >> id;
    return id + 1;
  }();
  struct sysinfo system = {};
  sysinfo(&system);
  return {Now(), kBoot, system.uptime * kSecond};
}

}  // namespace moulin
