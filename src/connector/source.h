#pragma once

#include <chrono>
#include <vector>

#include "common/threads/cancellation.h"
#include "load/copy.h"

namespace moulin::connector {

/// One run of a pipe.
struct PipeRun {
  /// On the engine of the pipe's virtual cluster.
  const table::Lake& lake;
  ObjectId pipe;
  /// By ALTER PIPE REFRESH: it runs even if the pipe is paused, and takes all that is there now.
  bool asked_for = false;
  const load::LoadHooks& hooks;
};

/// When a pipe tries again what it waits at, though nothing that it knows of has changed. The cause may lie elsewhere,
/// as in a table that its query joins.
class RetryTimer {
 public:
  bool Due(const PipeRun& run) const { return run.asked_for || std::chrono::steady_clock::now() >= next_; }
  /// After a try that began at `start`. Tries take about a hundredth of the time.
  void Tried(Deadline start);

 private:
  Deadline next_;
};

/// Runs `stage` in a transaction and commits it, as table::RunTransaction does. If the rows that it staged are refused
/// together, so that it is not known which is at fault, returns why.
std::optional<std::string> TryBatch(const table::Lake& lake, const std::function<void(table::Transaction&)>& stage);

/// A pipe at work in this process, with the clients and watches that last from one run to the next. It holds nothing
/// that the catalog does not: another process may make a run between two of its own. For one thread at a time.
class ChangeSource {
 public:
  virtual ~ChangeSource() = default;

  /// Moves what is new, in batches that each commit with NoteBatch. The caller holds the pipe's lock. Returns an
  /// outcome for each file, or for each batch of other input. An InputError blocks the whole pipe, and any other
  /// exception is an outage.
  virtual std::vector<load::LoadOutcome> Run(const PipeRun& run) = 0;

  /// Returns when the next run is due, which by default is at `due`.
  virtual void Wait(Deadline due) { SleepUntil(due); }
};

}  // namespace moulin::connector
