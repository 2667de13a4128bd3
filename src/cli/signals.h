#pragma once

#include <stop_token>

#include "common/clock.h"
#include "common/threads/cancellation.h"

namespace moulin::cli {

/// While this lives, SIGINT and SIGTERM cancel its thread's work, instead of ending the process. A second one ends it
/// at once, which is as safe as any kill. There is at most one at a time.
class SignalScope {
 public:
  SignalScope();
  ~SignalScope();

 private:
  std::stop_source signalled_;
  CancelScope scope_{signalled_.get_token()};
};

/// Whether the last scope has had a signal. Safe on any thread.
bool Interrupted();

/// Returns early once Interrupted.
void Pause(Millis duration);

}  // namespace moulin::cli
