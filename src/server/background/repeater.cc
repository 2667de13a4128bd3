#include "server/background/repeater.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "columnar/engine/engine.h"
#include "common/error.h"
#include "server/background/log.h"

namespace moulin::server {

Repeater::Repeater(std::string name, Millis pause, std::function<void()> step)
    : thread_([name = std::move(name), pause, step = std::move(step)](const std::stop_token& stop) {
        std::mutex mutex;
        std::condition_variable_any wake;
        std::unique_lock lock(mutex);
        for (int failures = 0; !stop.stop_requested();) {
          try {
            step();
            failures = 0;
          } catch (const CancelledError&) {
            return;
          } catch (const std::exception& error) {
            Log(Severity::kError, name + ": " + columnar::MessageOf(error));
            ++failures;
          }
          wake.wait_for(lock, stop, std::chrono::milliseconds(failures > 0 ? Backoff(failures) : pause),
                        [] { return false; });
        }
      }) {}

Millis Backoff(int failures) { return std::min(kSecond << std::clamp(failures - 1, 0, 5), 30 * kSecond); }

}  // namespace moulin::server
