#include "table/erase/history_rewrite.h"

#include "common/text/text.h"

namespace moulin::table {
namespace {

using iceberg::EntryStatus;
using iceberg::ManifestFile;

/// What becomes of a manifest that changes.
struct NewManifest {
  /// Absent if it has no entries left.
  std::optional<ManifestFile> file;
  /// By how much the counts of its live files change, as if all were added.
  FileCounts live;
  /// The same for the files that its own snapshot added and removed.
  FileCounts own;

  void Count(const iceberg::ManifestEntry& entry, int sign) {
    if (entry.IsLive()) CountFile(entry.file, true, live, sign);
    if (entry.status != EntryStatus::kExisting) CountFile(entry.file, entry.IsLive(), own, sign);
  }
};

void Adjust(Properties& summary, const std::string& name, int64_t by) {
  const auto found = summary.find(name);
  if (found != summary.end()) found->second = std::to_string(ParseInteger(found->second).value_or(0) + by);
}

class HistoryRewriter {
 public:
  HistoryRewriter(PendingCommit& commit, const std::set<std::string>& held, const Replacements& replacements)
      : commit_(commit), lake_(commit.GetLake()), held_(held), replacements_(replacements) {}

  /// Null if it stays as it is.
  iceberg::SnapshotPtr Rewritten(const iceberg::TableMetadata& store, const iceberg::SnapshotPtr& old) {
    iceberg::Snapshot snapshot = *old;
    snapshot.manifest_list = RewrittenList(store, *old, old->manifest_list, snapshot.summary);
    if (const std::string list = TombstoneListOf(old); !list.empty()) {
      if (!tombstone_store_) tombstone_store_ = TombstoneStoreOf(commit_.Current());
      Properties uncounted;
      snapshot.summary[std::string(kTombstonesSummary)] = RewrittenList(*tombstone_store_, *old, list, uncounted);
    }
    if (snapshot == *old) return nullptr;
    // Other engines may name each partition that they wrote.
    std::erase_if(snapshot.summary, [](const auto& entry) { return entry.first.starts_with("partitions."); });
    return std::make_shared<const iceberg::Snapshot>(std::move(snapshot));
  }

 private:
  std::string RewrittenList(const iceberg::TableMetadata& store, const iceberg::Snapshot& snapshot,
                            const std::string& list, Properties& summary) {
    // Snapshots share a list of tombstones.
    if (const auto known = lists_.find(list); known != lists_.end()) return known->second;
    const auto old_manifests = lake_.ReadManifestList(list);
    Manifests manifests;
    for (const ManifestFile& old : *old_manifests) {
      const std::optional<NewManifest>& changed = RewrittenManifest(store, old);
      if (!changed || changed->file) manifests.push_back(changed ? *changed->file : old);
      if (!changed) continue;
      for (const auto& [name, by] : changed->live) Adjust(summary, "total" + name.substr(name.find('-')), by);
      if (old.added_snapshot_id != snapshot.id) continue;
      for (const auto& [name, by] : changed->own) Adjust(summary, name, by);
    }
    if (manifests == *old_manifests) return lists_[list] = list;
    commit_.Discard(list);
    return lists_[list] = WriteManifestList(lake_, commit_.Files(), store,
                                            {snapshot.id, snapshot.parent_id, snapshot.sequence_number}, manifests);
  }

  const std::optional<NewManifest>& RewrittenManifest(const iceberg::TableMetadata& store, const ManifestFile& old) {
    const auto [known, is_new] = manifests_.try_emplace(old.path);
    if (!is_new) return known->second;
    const auto old_entries = lake_.ReadManifest(old);
    const auto stays = [&](const iceberg::ManifestEntry& entry) {
      return held_.contains(entry.file.path) && !replacements_.contains(entry.file.path);
    };
    if (std::ranges::all_of(*old_entries, stays)) return known->second;
    NewManifest& changed = known->second.emplace();
    Entries entries;
    for (const iceberg::ManifestEntry& entry : *old_entries) {
      if (stays(entry)) {
        entries.push_back(entry);
        continue;
      }
      changed.Count(entry, -1);
      if (!held_.contains(entry.file.path)) continue;
      for (const iceberg::DataFile& file : replacements_.at(entry.file.path)) {
        entries.emplace_back(entry).file = file;
        changed.Count(entries.back(), 1);
      }
    }
    commit_.Discard(old.path);
    if (entries.empty()) return known->second;
    changed.file = WriteManifest(lake_, commit_.Files(), store, {old.added_snapshot_id, {}, old.sequence_number},
                                 old.content, old.spec_id, std::move(entries));
    return known->second;
  }

  PendingCommit& commit_;
  const Lake& lake_;
  const std::set<std::string>& held_;
  const Replacements& replacements_;
  std::optional<iceberg::TableMetadata> tombstone_store_;
  std::map<std::string, std::string> lists_;
  std::map<std::string, std::optional<NewManifest>> manifests_;
};

}  // namespace

bool RewriteHistory(PendingCommit& commit, Store store, const std::set<std::string>& held,
                    const Replacements& replacements) {
  const MetadataPtr old = commit.Current().Metadata(store);
  HistoryRewriter rewriter(commit, held, replacements);
  std::vector<iceberg::SnapshotPtr> snapshots = old->snapshots;
  for (iceberg::SnapshotPtr& snapshot : snapshots) {
    if (auto rewritten = rewriter.Rewritten(*old, snapshot)) snapshot = std::move(rewritten);
  }
  if (snapshots == old->snapshots) return false;
  iceberg::TableMetadata& metadata = commit.Edit(store);
  metadata.snapshots = std::move(snapshots);
  for (const iceberg::MetadataLogEntry& earlier : std::exchange(metadata.metadata_log, {}))
    commit.Discard(earlier.path);
  return true;
}

}  // namespace moulin::table
