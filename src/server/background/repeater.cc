#include "server/background/repeater.h"

#include <algorithm>

#include "columnar/engine/engine.h"
#include "common/error.h"
#include "common/threads/cancellation.h"
#include "server/background/log.h"

namespace moulin::server {

Repeater::Repeater(std::string name, Millis pause, std::function<void()> step)
    : thread_([name = std::move(name), pause, step = std::move(step)](const std::stop_token& stop) {
        const CancelScope scope(stop);
        int failures = 0;
        for (Millis rest = 0;; rest = failures > 0 ? Backoff(failures) : pause) {
          try {
            Sleep(std::chrono::milliseconds(rest));
            step();
            failures = 0;
          } catch (const CancelledError&) {
            return;
          } catch (const std::exception& error) {
            Log(Severity::kError, name + ": " + columnar::MessageOf(error));
            ++failures;
          }
        }
      }) {}

Millis Backoff(int failures) { return std::min(kSecond << std::clamp(failures - 1, 0, 5), 30 * kSecond); }

}  // namespace moulin::server
