#include "table/commit/carried_statistics.h"

#include <algorithm>
#include <ranges>

#include "common/text/text.h"

namespace moulin::table {
namespace {

using iceberg::StatisticsFile;
using iceberg::StatisticsKind;
using iceberg::TableMetadata;

/// About how many rows the snapshots after `since` changed. Absent if the current one does not descend from it.
std::optional<int64_t> RowsChangedSince(const TableMetadata& base, SnapshotId since) {
  int64_t changed = 0;
  std::optional<SnapshotId> next = base.current_snapshot_id;
  for (const iceberg::SnapshotPtr& snapshot : base.snapshots | std::views::reverse) {
    if (next == since) break;
    if (snapshot->id != next) continue;
    next = snapshot->parent_id;
    if (PropertyOr(snapshot->summary, "operation") == "replace") continue;
    const auto rows = [&](std::string_view key) {
      return std::clamp<int64_t>(SummaryNumber(snapshot, key), 0, 1LL << 40);
    };
    // An update is a row added and a row deleted.
    changed += std::max({rows("added-records"), rows("deleted-records"), rows("added-equality-deletes"),
                         rows("added-position-deletes") - rows("removed-position-deletes")});
  }
  return next == since ? std::optional(changed) : std::nullopt;
}

/// Moves our sketches to the current snapshot, if they still describe it.
bool MoveOn(PendingCommit& commit, std::vector<StatisticsFile>& files) {
  const TableMetadata& base = commit.Current().Base();
  const auto ours = std::ranges::find_if(files, [&](const StatisticsFile& file) { return IsOurs(base, file); });
  if (ours == files.end() || std::ranges::count(files, base.current_snapshot_id, &StatisticsFile::snapshot_id) > 0) {
    return false;
  }
  const auto changed = RowsChangedSince(base, ours->snapshot_id);
  const int64_t drift = DriftOf(base) + changed.value_or(0);
  if (!changed || drift > RowsIn(base) / 2) return false;
  ours->snapshot_id = *base.current_snapshot_id;
  commit.Edit(Store::kBase).properties[std::string(kDriftProperty)] = std::to_string(drift);
  return true;
}

}  // namespace

std::string OwnStatisticsPrefix(const TableMetadata& base) { return base.location + "/metadata/moulin-statistics-"; }

bool IsOurs(const TableMetadata& base, const StatisticsFile& file) {
  const std::string prefix = OwnStatisticsPrefix(base);
  return file.path.starts_with(prefix) && file.path.find('/', prefix.size()) == std::string::npos;
}

int64_t RowsIn(const TableMetadata& base) {
  const iceberg::SnapshotPtr snapshot = base.CurrentSnapshot();
  return SummaryNumber(snapshot, "total-records") - SummaryNumber(snapshot, "total-position-deletes");
}

int64_t DriftOf(const TableMetadata& base) {
  return ParseInteger(PropertyOr(base.properties, kDriftProperty)).value_or(0);
}

std::vector<std::string> OwnStatisticsFiles(const TableMetadata& base) {
  std::vector<std::string> urls = iceberg::StatisticsPaths(base);
  std::erase_if(urls, [&](const std::string& url) { return !IsOurs(base, {.path = url}); });
  return urls;
}

void CarryStatistics(const TableMetadata& before, PendingCommit& commit) {
  for (const StatisticsKind kind : {StatisticsKind::kTable, StatisticsKind::kPartition}) {
    std::vector<StatisticsFile> files = StatisticsOf(commit.Current().Base(), kind);
    const bool moved = kind == StatisticsKind::kTable && MoveOn(commit, files);
    const TableMetadata& base = commit.Current().Base();
    const size_t gone = std::erase_if(files, [&](const StatisticsFile& file) {
      if (base.SnapshotById(file.snapshot_id)) return false;
      if (IsOurs(base, file)) commit.Discard(file.path);
      return IsOurs(base, file) || before.SnapshotById(file.snapshot_id);
    });
    if (moved || gone > 0) SetStatistics(commit.Edit(Store::kBase), kind, files);
  }
}

}  // namespace moulin::table
