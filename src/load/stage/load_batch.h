#pragma once

#include <atomic>
#include <exception>
#include <span>
#include <vector>

#include "load/stage/stage.h"

namespace moulin::pipe {

/// One call of Stage under way: its portions, which are known by their places, and what has become of each.
class Staging {
 public:
  Staging(table::Transaction& transaction, const Copy& copy, std::span<const Portion> portions, OnFailure on_failure,
          Follower& follower, const LoadHooks& hooks);

  columnar::Engine& Engine() const { return transaction_.GetLake().Engine(); }
  table::Transaction& Transaction() const { return transaction_; }
  const Copy& GetCopy() const { return copy_; }
  Follower& GetFollower() const { return follower_; }
  const LoadHooks& Hooks() const { return hooks_; }
  std::span<const Portion> Portions() const { return portions_; }
  const table::Definition& Definition() const { return table_->definition; }
  /// Whether a portion that fails is an outcome, and not the end of the load.
  bool Tolerant() const { return on_failure_ != OnFailure::kThrow || copy_.continue_on_error; }

  /// The end of the run of small portions from `first` that are read side by side. A large one uses the threads alone.
  size_t GroupEnd(size_t first, size_t end) const;
  /// Calls `work`, on any thread, for each portion that has not failed, and fails those for which it throws.
  void ForEach(size_t first, size_t end, const std::function<void(size_t)>& work);
  /// If `evolving` is not null, it is changed to fit the rows. A trial is for a feed's outline, so it passes over bad
  /// rows, which the right rules may mend. Safe on any thread.
  FileRows Read(size_t portion, const LoadTarget& target, const FeedRules& rules, bool is_trial,
                table::Definition* evolving = nullptr);
  /// Whether a trial gave what a reading that is none would.
  bool IsFinal(const FileRows& trial) const;

  /// Or waits for one that did.
  bool Failed(size_t portion) const { return failed_[portion]; }
  const std::string& ErrorOf(size_t portion) const { return outcomes_[portion].error; }
  /// Throws `failure` again unless the load is tolerant, and it is a fault of the input or an outage.
  void Fail(size_t portion, const std::exception_ptr& failure);
  /// `unit` is what the place of the first bad row counts.
  void Succeed(size_t portion, int64_t rows, std::vector<BadRow> bad_rows, const Spelling& spelling,
               std::string_view unit = "line");

  /// Does to the table what a portion calls for, and stages its rows, which were read for the table as that leaves it.
  /// Returns how many rows were staged before them.
  int64_t Apply(size_t portion, Following following, FileRows rows);

  std::vector<FileOutcome> Finish() { return std::move(outcomes_); }

 private:
  void Hold(size_t portion);

  table::Transaction& transaction_;
  const Copy& copy_;
  std::span<const Portion> portions_;
  OnFailure on_failure_;
  Follower& follower_;
  const LoadHooks& hooks_;
  table::TablePtr table_;
  std::vector<FileOutcome> outcomes_;
  std::vector<bool> failed_;
  int64_t total_bytes_ = 0;
  std::atomic<int64_t> read_bytes_ = 0;
};

}  // namespace moulin::pipe
