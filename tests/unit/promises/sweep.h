#pragma once

#include "promises/simulation.h"

namespace moulin::testing {

/// A piece of work, and the lake that it starts from.
struct Scenario {
  std::string name;
  /// Run once the volumes `inbox` and `outbox` have been made.
  std::string setup;
  /// Further setup.
  std::function<void(World&, Process&)> prepare;
  std::string work;
  /// Whether the work is several commits, and is safe to run again however it ended. Otherwise it is one.
  bool resumable = false;
  /// Queries whose rows never change, asked in place of the Answers if those depend on how the work was split.
  std::string invariant;
  /// Queries that tell that the work is done, and their rows then.
  std::string goal;
  std::string goal_rows;
  /// How many files with each ending are left then.
  std::map<std::string, int64_t> goal_files;
  int threads = 1;
};

enum class Mode : uint8_t {
  kOnce,
  /// Until the statement ends, all calls to the same side fail. The other side works.
  kFromThenOn,
  kAppliedButFailed,
  /// Only for commits: the reply is lost, and so the catalog cannot be asked what happened.
  kAppliedThenDown,
  /// No later call has any effect, unsynced files are lost, and a new process takes over.
  kPowerCut,
  /// Only for looking at files: one call answers that there is nothing, as where a mount is absent for a moment.
  kNotThere,
};

struct Fault {
  size_t call = 0;
  Mode mode = Mode::kOnce;
};

/// Runs a scenario's work under one fault at a time, and compares the lake with how a run without any left it.
class Sweep {
 public:
  /// Throws unless a run without faults reaches the goal.
  explicit Sweep(Scenario scenario);

  /// Each call of that run in each mode.
  std::vector<Fault> Faults() const;
  const Call& CallAt(const Fault& fault) const { return calls_.at(fault.call); }

  /// Starts afresh, works under `fault`, recovers under another, and then recovers in peace. Returns which promise was
  /// broken, or nothing.
  std::string Try(const Fault& fault);

  /// To show that the checks fire: from now on these calls do nothing, and report success.
  void Skip(std::function<bool(const Call&)> skipped) { skipped_ = std::move(skipped); }

  /// The faults that were reached, in the work and in recovery.
  int reached = 0;
  int reached_in_recovery = 0;

 private:
  enum class Outcome : uint8_t { kAcknowledged, kRefused, kUnknown };

  // These throw at a broken promise.
  Outcome Work(const std::optional<Fault>& fault, int& count);
  /// Whether the work has landed.
  bool Judge(Outcome outcome);
  void CheckGoal();

  Answers Ask();
  /// Asks without the folds that reading a stream leaves behind, as they would do the work's job.
  Answers Peek();

  Scenario scenario_;
  World world_;
  Process process_;
  std::shared_ptr<const World::Saved> start_;
  std::vector<Call> calls_;
  Answers before_;
  Answers after_;
  std::mt19937 random_;
  std::function<bool(const Call&)> skipped_;
};

}  // namespace moulin::testing
