#include "common/os/free_memory.h"

#include <malloc.h>
#include <unistd.h>

#include <condition_variable>
#include <fstream>
#include <mutex>

namespace moulin {
namespace {

int64_t ResidentBytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

}  // namespace

FreeMemoryReturner::FreeMemoryReturner(int64_t bytes)
    : thread_([bytes](const std::stop_token& stop) {
        constexpr std::chrono::milliseconds kPause(25);
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any never;
        while (!never.wait_for(lock, stop, kPause, [&] { return stop.stop_requested(); })) {
          if (ResidentBytes() > bytes) malloc_trim(0);
        }
      }) {}

}  // namespace moulin
