#pragma once

#include <atomic>
#include <exception>
#include <span>
#include <vector>

#include "load/stage/stage.h"

namespace moulin::load {

/// One call of Stage under way: its units, which are known by their places, and what has become of each.
class LoadBatch {
 public:
  LoadBatch(table::Transaction& transaction, const Copy& copy, std::span<const LoadUnit> units, OnFailure on_failure,
            FeedTracker& tracker, const LoadHooks& hooks);

  columnar::Engine& Engine() const { return transaction_.GetLake().Engine(); }
  table::Transaction& Transaction() const { return transaction_; }
  const Copy& GetCopy() const { return copy_; }
  FeedTracker& Tracker() const { return tracker_; }
  const LoadHooks& Hooks() const { return hooks_; }
  std::span<const LoadUnit> Units() const { return units_; }
  const table::Definition& Definition() const { return table_->definition; }
  /// Whether a unit that fails is an outcome, and not the end of the load.
  bool Tolerant() const { return on_failure_ != OnFailure::kThrow || copy_.continue_on_error; }

  /// The end of the run of small units from `first` that are read side by side. A large one uses the threads alone.
  size_t GroupEnd(size_t first, size_t end) const;
  /// Calls `work`, on any thread, for each unit that has not failed, and fails those for which it throws.
  void ForEach(size_t first, size_t end, const std::function<void(size_t)>& work);
  /// If `evolving` is not null, it is changed to fit the rows. A trial is for a feed's summary, so it passes over bad
  /// rows, which the right rules may mend. Safe on any thread.
  format::FileRows Read(size_t unit, const format::LoadTarget& target, const format::FeedRules& rules, bool is_trial,
                        table::Definition* evolving = nullptr);
  /// Whether a trial gave what a reading that is none would.
  bool IsFinal(const format::FileRows& trial) const;

  /// Or waits for one that did.
  bool Failed(size_t unit) const { return failed_[unit]; }
  const std::string& ErrorOf(size_t unit) const { return outcomes_[unit].error; }
  /// Throws `failure` again unless the load is tolerant, and it is a fault of the input or an outage.
  void Fail(size_t unit, const std::exception_ptr& failure);
  /// `unit` is what the place of the first bad row counts.
  void Succeed(size_t unit, int64_t rows, std::vector<format::BadRow> bad_rows, const format::Spelling& spelling,
               std::string_view row_word = "line");

  /// Does to the table what a unit calls for, and stages its rows, which were read for the table as that leaves it.
  /// Returns how many rows were staged before them.
  int64_t Apply(size_t unit, FeedPlan plan, format::FileRows rows);

  std::vector<LoadOutcome> Finish() { return std::move(outcomes_); }

 private:
  void Hold(size_t unit);

  table::Transaction& transaction_;
  const Copy& copy_;
  std::span<const LoadUnit> units_;
  OnFailure on_failure_;
  FeedTracker& tracker_;
  const LoadHooks& hooks_;
  table::TablePtr table_;
  std::vector<LoadOutcome> outcomes_;
  std::vector<bool> failed_;
  int64_t total_bytes_ = 0;
  std::atomic<int64_t> read_bytes_ = 0;
};

}  // namespace moulin::load
