#include "format/rows/in_order.h"

#include <atomic>
#include <exception>
#include <map>
#include <mutex>

#include "common/threads/cancellation.h"
#include "common/threads/parallel.h"

namespace moulin::format {

void RunInOrder(const Input& input, const std::function<OrderedWork()>& next) {
  // Starting threads costs more than reading a small file does.
  constexpr int64_t kSmallFile = 256 << 10;
  const int threads = input.object.Info().size < kSmallFile ? 1 : input.engine.Threads();

  std::mutex taking;
  size_t taken = 0;
  std::atomic<bool> stopped = false;
  std::mutex merging;
  size_t merged = 0;
  std::map<size_t, Merge> waiting;

  ParallelFor(threads, threads, [&](size_t /*thread*/) {
    while (true) {
      std::unique_lock held(taking);
      if (stopped) return;
      const size_t number = taken++;
      Merge merge;
      try {
        CheckCancelled();
        const OrderedWork task = next();
        if (!task) {
          stopped = true;
          return;
        }
        held.unlock();
        merge = task();
      } catch (...) {
        stopped = true;
        merge = [failure = std::current_exception()] { std::rethrow_exception(failure); };
      }
      if (held) held.unlock();

      const std::scoped_lock lock(merging);
      waiting.emplace(number, std::move(merge));
      // A merge that throws leaves a gap in the numbers, so that no later one runs.
      for (; waiting.contains(merged); ++merged) {
        try {
          waiting.extract(merged).mapped()();
        } catch (...) {
          stopped = true;
          throw;
        }
      }
    }
  });
}

}  // namespace moulin::format
