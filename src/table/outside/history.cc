#include "table/outside/history.h"

#include <algorithm>
#include <ranges>

#include "common/error.h"
#include "table/outside/difference.h"
#include "table/outside/own_folder.h"
#include "table/read/erasures.h"

namespace moulin::table {
namespace {

using iceberg::SnapshotPtr;
using iceberg::TableMetadata;
using Snapshots = std::vector<SnapshotPtr>;

/// In the summary of every snapshot that came through the REST catalog.
constexpr const char* kOutsideSummary = "moulin.outside";

bool IsMoulins(const iceberg::Snapshot& snapshot) {
  const Properties& summary = snapshot.summary;
  return !summary.contains(kOutsideSummary) &&
         (summary.contains(kWatermarkSummary) || summary.contains(kTransactionSummary));
}

/// Those of `store` that `other` lacks, oldest first.
Snapshots OnlyIn(const TableMetadata& store, const TableMetadata& other) {
  std::set<SnapshotId> known;
  for (const SnapshotPtr& snapshot : other.snapshots) known.insert(snapshot->id);
  Snapshots only = store.snapshots;
  std::erase_if(only, [&](const SnapshotPtr& snapshot) { return known.contains(snapshot->id); });
  return only;
}

/// Takes from `added` those that lead up to `head`. Returns them oldest first.
Snapshots TakeLine(Snapshots& added, std::optional<SnapshotId> head) {
  Snapshots line;
  for (const SnapshotPtr& snapshot : Snapshots(added.rbegin(), added.rend())) {
    if (snapshot->id != head) continue;
    line.insert(line.begin(), snapshot);
    head = snapshot->parent_id;
    std::erase(added, snapshot);
  }
  return line;
}

bool IsCount(const std::string& key) {
  return std::ranges::any_of(std::array{"added-", "deleted-", "removed-", "total-", "changed-partition-",
                                        "partition-summaries-", "partitions.", "manifests-", "entries-processed"},
                             [&](const char* prefix) { return key.starts_with(prefix); });
}

Properties MarkedAsOutside(Properties summary) {
  std::erase_if(summary, [](const auto& entry) { return entry.first.starts_with("moulin."); });
  summary[kOutsideSummary] = "true";
  return summary;
}

History Joined(const Snapshots& line) {
  History history{.writes = true, .id = line.empty() ? SnapshotId(NewRandomId()) : line.back()->id};
  for (const SnapshotPtr& snapshot : line | std::views::reverse) {
    const std::string operation = PropertyOr(snapshot->summary, "operation", "overwrite");
    history.operation = history.operation.empty() || history.operation == operation ? operation : "overwrite";
    history.summary.insert(snapshot->summary.begin(), snapshot->summary.end());
  }
  std::erase_if(history.summary, [](const auto& entry) { return IsCount(entry.first); });
  history.summary = MarkedAsOutside(history.summary);
  history.starts_anew = line.empty() || !line.front()->parent_id;
  return history;
}

/// What a snapshot says that it removed, the engine that expires it deletes.
void CheckRemovals(const Lake& lake, const Difference& difference, const SnapshotPtr& snapshot) {
  std::set<std::string> removed;
  for (const FilePtr& file : difference.removed) removed.insert(file->path);
  const auto manifests = lake.ReadManifestList(snapshot->manifest_list);
  for (const iceberg::ManifestFile& manifest : *manifests) {
    if (std::ranges::count(difference.metadata, manifest.path) == 0) continue;
    const auto entries = lake.ReadManifest(manifest);
    for (const iceberg::ManifestEntry& entry : *entries) {
      if (!entry.IsLive() && !removed.contains(entry.file.path))
        CheckInFolder(lake, entry.file.path, *difference.store);
    }
  }
}

/// Snapshots are told apart by their ids, so one that took the id of another would pass as checked.
void CheckNoneIsReplaced(const TableMetadata& seen, const TableMetadata& proposed) {
  std::map<SnapshotId, SnapshotPtr> known;
  for (const SnapshotPtr& snapshot : seen.snapshots) known.emplace(snapshot->id, snapshot);
  for (const SnapshotPtr& snapshot : proposed.snapshots) {
    const auto old = known.find(snapshot->id);
    if (old == known.end() || old->second == snapshot) continue;
    throw InputError("the commit removes snapshot {} and adds another with its id; use a new id", snapshot->id.value);
  }
}

void KeepFiles(const Lake& lake, const TableMetadata& proposed, const SnapshotPtr& snapshot) {
  const SnapshotPtr parent = snapshot->parent_id ? proposed.SnapshotById(*snapshot->parent_id) : nullptr;
  // Its parent's files count as checked, so the parent must have been.
  if (parent && parent->sequence_number >= snapshot->sequence_number) {
    throw InputError("snapshot {} is not later than its parent", snapshot->id.value);
  }
  Difference difference = DifferenceOf(lake, proposed, {}, parent, snapshot);
  CheckRemovals(lake, difference, snapshot);
  for (const FilePtr& file : difference.added) difference.metadata.push_back(file->path);
  lake.Files().Sync(difference.metadata);
}

}  // namespace

Head HeadOf(const TableMetadata& store) { return {store.current_snapshot_id, store.last_sequence_number}; }

TableMetadata AsSeen(TableMetadata store, const Head& head) {
  std::optional<SnapshotId> at = store.current_snapshot_id;
  if (at == head.snapshot) return store;
  for (const SnapshotPtr& snapshot : store.snapshots | std::views::reverse) {
    if (at == head.snapshot || snapshot->id != at || !IsMoulins(*snapshot)) break;
    // The writer's manifests may name the files that had the erased rows.
    if (snapshot->summary.contains(kErasureSummary)) break;
    at = snapshot->parent_id;
  }
  if (at != head.snapshot || (at && !store.SnapshotById(*at))) {
    throw ConflictError("requirement failed: main has moved on from the snapshot that the commit follows");
  }
  store.current_snapshot_id = at;
  store.last_sequence_number = head.last_sequence_number;
  if (at) {
    store.refs[iceberg::kMainBranch].snapshot_id = *at;
  } else {
    store.refs.erase(iceberg::kMainBranch);
  }
  return store;
}

History ProposedHistory(const Lake& lake, const Table& table, const TableMetadata& seen,
                        const TableMetadata& proposed) {
  CheckNoneIsReplaced(seen, proposed);
  Snapshots aside = OnlyIn(proposed, seen);
  const Snapshots line = TakeLine(aside, proposed.current_snapshot_id);
  const bool moved = proposed.current_snapshot_id != seen.current_snapshot_id;
  const bool writes = !line.empty() || (moved && !proposed.current_snapshot_id);
  const auto only_if_plain = [&](bool asked, std::string_view what, std::string_view instead) {
    if (!asked || (!table.definition.HasKey() && !table.HasBinlog())) return;
    throw InputError("another engine cannot {} {}, which has a key or a binlog; {}", what, table.Name(), instead);
  };
  only_if_plain(!aside.empty(), "write a branch of", "write to main");
  only_if_plain(moved && !writes, "roll back", "CALL rollback_to_transaction in Moulin");
  only_if_plain(!OnlyIn(seen, proposed).empty(), "expire the snapshots of", "CALL expire_snapshots in Moulin");
  if (writes && !aside.empty()) throw InputError("a commit cannot write both main and another branch; make it two");
  if (!line.empty() && line.front()->parent_id && line.front()->parent_id != seen.current_snapshot_id) {
    throw ConflictError("snapshot {} does not follow the table's current one", line.front()->id.value);
  }
  std::ranges::sort(aside, {}, &iceberg::Snapshot::sequence_number);
  for (const SnapshotPtr& snapshot : aside) KeepFiles(lake, proposed, snapshot);
  History history = writes ? Joined(line) : History();
  for (size_t i = 0; i + 1 < line.size(); ++i) {
    std::ranges::move(NewMetadata(lake, proposed, seen.CurrentSnapshot(), line[i]),
                      std::back_inserter(history.metadata));
  }
  return history;
}

void TakeHistory(PendingCommit& commit, const TableMetadata& seen, const TableMetadata& proposed) {
  Snapshots aside = OnlyIn(proposed, seen);
  const bool wrote = !TakeLine(aside, proposed.current_snapshot_id).empty() || !proposed.current_snapshot_id;
  const Snapshots expired = OnlyIn(seen, proposed);
  if (aside.empty() && expired.empty() && proposed.refs == seen.refs) return;

  TableMetadata& base = commit.Edit(Store::kBase);
  for (const SnapshotPtr& given : aside) {
    if (given->sequence_number <= base.last_sequence_number) {
      throw ConflictError("the sequence number of snapshot {} has been taken meanwhile", given->id.value);
    }
    iceberg::Snapshot snapshot = *given;
    snapshot.summary = MarkedAsOutside(snapshot.summary);
    if (snapshot.schema_id) base.SchemaById(*snapshot.schema_id);
    base.last_sequence_number = snapshot.sequence_number;
    base.snapshots.push_back(std::make_shared<const iceberg::Snapshot>(std::move(snapshot)));
  }
  if (!wrote && proposed.current_snapshot_id != seen.current_snapshot_id) {
    if (base.current_snapshot_id != seen.current_snapshot_id) throw ConflictError("main has moved on meanwhile");
    base.current_snapshot_id = proposed.current_snapshot_id;
    base.snapshot_log.push_back({commit.Time(), *proposed.current_snapshot_id});
  }
  base.refs = proposed.refs;
  if (base.current_snapshot_id) base.refs[iceberg::kMainBranch].snapshot_id = *base.current_snapshot_id;
  for (const auto& [name, ref] : base.refs) {
    if (!base.SnapshotById(ref.snapshot_id))
      throw InputError("'{}' names a snapshot in the middle of the commit", name);
  }
  std::vector<SnapshotId> ids;
  ids.reserve(expired.size());
  for (const SnapshotPtr& snapshot : expired) ids.push_back(snapshot->id);
  // Their files are for the engine that expires them to delete.
  base.RemoveSnapshots(ids);
}

}  // namespace moulin::table
