#include "load/stage/load_batch.h"

#include "common/format.h"
#include "common/threads/parallel.h"
#include "load/evolution/evolution.h"
#include "load/stage/completion.h"

namespace moulin::pipe {

Staging::Staging(table::Transaction& transaction, const Copy& copy, std::span<const Portion> portions,
                 OnFailure on_failure, Follower& follower, const LoadHooks& hooks)
    : transaction_(transaction),
      copy_(copy),
      portions_(portions),
      on_failure_(on_failure),
      follower_(follower),
      hooks_(hooks),
      table_(transaction.GetTable(copy.table)),
      failed_(portions.size()) {
  outcomes_.reserve(portions.size());
  for (const Portion& portion : portions) {
    outcomes_.push_back({portion.file, portion.name});
    total_bytes_ += portion.file.size;
  }
}

size_t Staging::GroupEnd(size_t first, size_t end) const {
  constexpr int64_t kSmall = 8 << 20;
  constexpr size_t kMostAtOnce = 256;
  size_t next = first + 1;
  while (next < std::min(end, first + kMostAtOnce) &&
         std::max(portions_[next].file.size, portions_[first].file.size) < kSmall) {
    ++next;
  }
  return next;
}

void Staging::ForEach(size_t first, size_t end, const std::function<void(size_t)>& work) {
  while (first < end) {
    std::vector<std::exception_ptr> failures(GroupEnd(first, end) - first);
    ParallelFor(Engine().Threads(), failures.size(), [&](size_t i) {
      try {
        if (!failed_[first + i]) work(first + i);
      } catch (const Error&) {
        failures[i] = std::current_exception();
      }
    });
    for (const std::exception_ptr& failure : failures) {
      if (failure && !failed_[first]) Fail(first, failure);
      ++first;
    }
  }
}

FileRows Staging::Read(size_t portion, const LoadTarget& target, const FeedRules& rules, bool is_trial,
                       table::Definition* evolving) {
  const auto on_progress = [this](int64_t bytes) {
    if (hooks_.progress) hooks_.progress(std::min(read_bytes_ += bytes, total_bytes_), total_bytes_);
  };
  const bool is_lenient = is_trial && IsChangeFormat(copy_.source.format);
  const ReadOptions options{copy_.continue_on_error || is_lenient, on_progress, rules};
  FileRows read = evolving != nullptr ? ReadEvolving(Engine(), portions_[portion], target, options, *evolving)
                                      : portions_[portion].read(target, options);
  // Every rejected row has to stay somewhere, as the file may be purged.
  if (read.rejected > std::ssize(read.bad_rows) && !is_lenient) {
    throw InputError("{}: {} rows are bad, which is more than load_errors keeps; the first, on line {}: {}",
                     portions_[portion].name, read.rejected, read.bad_rows.at(0).line, read.bad_rows.at(0).error);
  }
  return read;
}

bool Staging::IsFinal(const FileRows& trial) const {
  return copy_.continue_on_error ? trial.rejected == std::ssize(trial.bad_rows) : trial.rejected == 0;
}

void Staging::Hold(size_t portion) {
  failed_[portion] = true;
  outcomes_[portion] = {portions_[portion].file, portions_[portion].name};
}

void Staging::Fail(size_t portion, const std::exception_ptr& failure) {
  if (!Tolerant()) std::rethrow_exception(failure);
  FileOutcome& outcome = outcomes_[portion];
  failed_[portion] = true;
  try {
    std::rethrow_exception(failure);
  } catch (const InputError& error) {
    outcome.status = kLoadFailed;
    outcome.error = error.what();
  } catch (const UnavailableError& error) {
    if (on_failure_ == OnFailure::kThrow) outcome.status = kLoadFailed;
    outcome.error = error.what();
  }
  if (!portions_[portion].lane || (on_failure_ != OnFailure::kWait && !outcome.status.empty())) return;
  for (size_t later = portion + 1; later < portions_.size(); ++later) {
    if (portions_[later].lane == portions_[portion].lane) Hold(later);
  }
}

void Staging::Succeed(size_t portion, int64_t rows, std::vector<BadRow> bad_rows, const Spelling& spelling,
                      std::string_view unit) {
  FileOutcome& outcome = outcomes_[portion];
  outcome.status = kLoaded;
  outcome.rows_loaded = rows;
  outcome.rows_rejected = std::ssize(bad_rows);
  outcome.bad_rows = std::move(bad_rows);
  if (outcome.bad_rows.empty()) return;
  outcome.spelling = spelling;
  const bool is_half = outcome.bad_rows.front().error == kOtherHalfIsBad && outcome.bad_rows.size() > 1;
  const BadRow& first = outcome.bad_rows[is_half ? 1 : 0];
  outcome.error =
      Formatted("{} {}{}: {}", unit, first.line, first.column.empty() ? "" : ", column " + first.column, first.error);
}

int64_t Staging::Apply(size_t portion, Following following, FileRows rows) {
  const Portion& input = portions_[portion];
  const ObjectId id = table_->record.id;
  const std::string operation = copy_.overwrite ? "COPY OVERWRITE" : "COPY";
  if (following.definition == Definition()) following.definition.reset();
  int64_t first = 0;
  try {
    follower_.Prepare(following, operation);
    table_ = transaction_.GetTable(copy_.table);
    first = transaction_.StagedRows(id);
    const std::vector<KeyMove> moves = std::move(rows.moves);
    // The rows' hints name all that they lack, and some may no longer lack a column that none had.
    if (follower_.Carry(moves, rows.rows)) rows.absent.clear();
    if (!rows.rows.Empty()) transaction_.Stage(id, Completed(Engine(), *table_, std::move(rows), hooks_), operation);
    follower_.NoteMoves(input, moves, first);
  } catch (const InputError& error) {
    if (following.ChangesTable()) throw BatchError("{}: {}", input.name, error.what());
    throw InputError("{}: {}", input.name, error.what());
  }
  follower_.Remember(std::move(following.memory));
  outcomes_[portion].truncated_at = following.truncated_at;
  for (size_t later = portion + 1; following.truncated_at && input.has_rivals && later < portions_.size(); ++later) {
    if (portions_[later].lane != input.lane) Hold(later);
  }
  return first;
}

}  // namespace moulin::pipe
