#include "optimize/plan/planner.h"

#include <algorithm>
#include <tuple>

#include "optimize/plan/reasons.h"

namespace moulin::optimize {
namespace {

/// One kind of task takes at most a fifth of a table's time.
Millis Rested(LastRun last) { return last.ended + (4 * last.duration); }

/// So that a setting of centuries cannot overflow a time.
Millis Bounded(Millis age) { return std::min(age, 36'500 * kDay); }

/// How often to look while things of this age expire.
Millis Step(Millis age) { return std::max({kSecond, std::min(age / 4, kMinute), Bounded(age) / 16}); }

}  // namespace

Due PlanFold(const table::Settings& settings, const table::Backlog& backlog, Millis oldest_change, LastRun last) {
  if (!settings.optimizing_enabled || backlog.transactions == 0) return {};
  const Millis by_age = oldest_change + Bounded(settings.minor_interval);
  const bool is_large = backlog.files >= settings.minor_file_count;
  return {is_large ? std::min(Rested(last), by_age) : by_age, FoldReason(settings, backlog)};
}

Due Spaced(std::string reason, LastRun last) {
  if (reason.empty()) return {};
  return {std::max(last.ended + kSecond, std::min(Rested(last), last.ended + kMinute)), std::move(reason)};
}

Millis NextCleanup(const table::Settings& settings, Millis first_commit, Millis last_commit, Millis last_cleanup,
                   Millis grace) {
  Millis next = last_cleanup + kDay;
  // Each commit's leavings expire at that age, or if something holds them, up to `extension` later.
  const auto expires_at = [&](Millis age, Millis extension = 0) {
    if (last_commit >= last_cleanup) next = std::min(next, last_cleanup + std::min(Step(age), kMinute));
    if (last_cleanup > last_commit + Bounded(age) + Bounded(extension)) return;
    next = std::min(next, std::max(first_commit + Bounded(age), last_cleanup + Step(age)));
  };
  expires_at(settings.keep_duration);
  expires_at(settings.change_ttl);
  if (grace > 0) expires_at(grace);
  expires_at(kHour);  // The snapshots of the change store and the binlog.
  if (settings.data_expiry_enabled) expires_at(settings.data_retention, kNever);
  if (settings.row_binlog) {
    expires_at(settings.binlog_ttl, settings.binlog_extension);
    if (settings.binlog_max_bytes != INT64_MAX || settings.binlog_max_transactions != INT64_MAX) expires_at(0);
  }
  return next;
}

std::vector<table::MaintenanceKind> PlanAfterWrite(const table::Settings& settings, const table::Backlog& backlog,
                                                   TxnId txn) {
  using enum table::MaintenanceKind;
  // Far above where a server folds, so that with one a writer never has to.
  constexpr table::Backlog kLimit = {.files = 1000, .rows = 5'000'000, .appends = 100};
  constexpr int64_t kCommitsBetweenCleanups = 64;
  const bool too_large =
      backlog.appends >= kLimit.appends || backlog.files >= kLimit.files || backlog.rows >= kLimit.rows;
  std::vector<table::MaintenanceKind> kinds;
  if (too_large && settings.optimizing_enabled) kinds.push_back(kFold);
  // Many small transactions reach the change store at once.
  const int64_t before = (backlog.appends > 0 ? backlog.first_of_last_append : txn).value - 1;
  if (txn.value / kCommitsBetweenCleanups > before / kCommitsBetweenCleanups) {
    kinds.insert(kinds.end(), {kCleanup, kDeletion});
  }
  return kinds;
}

double Benefit(int64_t scans, int64_t files) { return static_cast<double>(1 + scans) * static_cast<double>(1 + files); }

size_t ChooseNext(Policy policy, std::span<const Contender> contenders) {
  constexpr Millis kStarved = 5 * kMinute;
  const auto rank = [&](const Contender& task) {
    return std::tuple(task.waited >= kStarved ? task.waited : 0, !task.over_quota,
                      policy == Policy::kQuota ? task.benefit : 0, task.waited);
  };
  return std::ranges::max_element(contenders, {}, rank) - contenders.begin();
}

Millis RetryPause(int failures) { return std::min(kSecond << std::clamp(failures - 1, 0, 10), 10 * kMinute); }

}  // namespace moulin::optimize
