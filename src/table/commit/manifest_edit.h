#pragma once

#include <set>
#include <string>
#include <vector>

#include "table/commit/new_files.h"

namespace moulin::table {

/// What one snapshot does to a store's files.
struct FileChanges {
  std::vector<iceberg::DataFile> added;
  /// Paths of live files.
  std::set<std::string> removed;
  /// Whether to join all manifests, and not only as many as keeps their number small.
  bool join_manifests = false;

  void Add(std::vector<iceberg::DataFile> files);
  void Remove(const Files& files);
};

/// Iceberg's standard counts of what was added and removed, such as "added-records", without the totals.
using FileCounts = std::map<std::string, int64_t>;
void CountFile(const iceberg::DataFile& file, bool added, FileCounts& counts, int times = 1);

iceberg::ManifestFile WriteManifest(const Lake& lake, NewFiles& files, const iceberg::TableMetadata& store,
                                    const iceberg::SnapshotStamp& stamp, iceberg::ManifestContent content, int spec_id,
                                    Entries entries);
/// Returns its URL.
std::string WriteManifestList(const Lake& lake, NewFiles& files, const iceberg::TableMetadata& store,
                              const iceberg::SnapshotStamp& stamp, const Manifests& manifests);

/// What the manifests of a keyed table's tombstones are written for. Tombstones have no values to be partitioned by, so
/// they are bucketed as changes are.
iceberg::TableMetadata TombstoneStoreOf(const Table& table);

struct EditedManifests {
  std::string list;
  FileCounts counts;
};

/// Writes the manifests and the manifest list that result from `changes` to the files under `old_list`.
EditedManifests EditManifests(const Lake& lake, NewFiles& files, const iceberg::TableMetadata& store,
                              const iceberg::SnapshotStamp& stamp, const std::string& old_list,
                              const FileChanges& changes);

struct FreedFiles {
  /// Data and delete files.
  std::set<std::string> content;
  /// Manifests and manifest lists.
  std::set<std::string> metadata;
};

/// What the manifest lists `expired` reach and `kept` do not.
FreedFiles Unreachable(const Lake& lake, const std::vector<std::string>& expired, const std::vector<std::string>& kept);

}  // namespace moulin::table
