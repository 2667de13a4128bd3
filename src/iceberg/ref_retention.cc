#include "iceberg/ref_retention.h"

#include <ranges>

#include "common/text/text.h"

namespace moulin::iceberg {

Millis WrittenAt(const Snapshot& snapshot) {
  return ParseInteger(PropertyOr(snapshot.summary, kWrittenAtSummary)).value_or(snapshot.timestamp);
}

std::vector<std::string> OutlivedRefs(const TableMetadata& table, Millis now) {
  const auto usual = ParseInteger(PropertyOr(table.properties, "history.expire.max-ref-age-ms"));
  std::vector<std::string> names;
  for (const auto& [name, ref] : table.refs) {
    const std::optional<Millis> age = ref.max_ref_age ? ref.max_ref_age : usual;
    if (name == kMainBranch || age.value_or(0) <= 0) continue;
    if (WrittenAt(*table.SnapshotById(ref.snapshot_id)) < now - *age) names.push_back(name);
  }
  return names;
}

std::set<SnapshotId> KeptByRefs(const TableMetadata& table, Millis now) {
  std::set<SnapshotId> kept;
  for (const auto& [name, ref] : table.refs) {
    kept.insert(ref.snapshot_id);
    if (ref.is_tag || (!ref.min_snapshots_to_keep && !ref.max_snapshot_age)) continue;
    std::optional<SnapshotId> next = ref.snapshot_id;
    int count = 0;
    for (const SnapshotPtr& snapshot : table.snapshots | std::views::reverse) {
      if (snapshot->id != next) continue;
      const bool young = ref.max_snapshot_age > 0 && WrittenAt(*snapshot) >= now - *ref.max_snapshot_age;
      if (++count > ref.min_snapshots_to_keep.value_or(1) && !young) break;
      kept.insert(snapshot->id);
      next = snapshot->parent_id;
    }
  }
  return kept;
}

}  // namespace moulin::iceberg
