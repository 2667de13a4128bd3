#pragma once

#include <functional>
#include <string>
#include <thread>

#include "common/clock.h"

namespace moulin::server {

/// Calls `step` on a thread of its own, with a pause between calls, until it is destroyed, which cancels the step. A
/// step that throws is logged under `name`, and the pause grows until one succeeds.
class Repeater {
 public:
  Repeater(std::string name, Millis pause, std::function<void()> step);

 private:
  std::jthread thread_;
};

/// The pause after `failures` in a row: it doubles from a second to half a minute.
Millis Backoff(int failures);

}  // namespace moulin::server
