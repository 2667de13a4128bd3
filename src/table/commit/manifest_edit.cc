#include "table/commit/manifest_edit.h"

#include <algorithm>
#include <bit>
#include <tuple>

#include "common/error.h"
#include "storage/checksums.h"

namespace moulin::table {
namespace {

using iceberg::EntryStatus;
using iceberg::ManifestContent;
using iceberg::ManifestFile;

// Manifests are joined sixteen of like size at a time, so an entry is rewritten only a few times in its life.
constexpr size_t kJoinedAtOnce = 16;
constexpr int32_t kFullManifest = 512;

int32_t LiveCount(const ManifestFile& manifest) { return manifest.added_files + manifest.existing_files; }

class Editor {
 public:
  Editor(const Lake& lake, NewFiles& files, const iceberg::TableMetadata& store, const iceberg::SnapshotStamp& stamp)
      : lake_(lake), files_(files), store_(store), stamp_(stamp) {}

  EditedManifests Edit(const std::string& old_list, const FileChanges& changes) {
    std::map<std::tuple<ManifestContent, int, int>, Manifests> by_size;
    std::map<std::pair<ManifestContent, int>, Entries> touched;
    const auto old_manifests = lake_.ReadManifestList(old_list);
    for (const ManifestFile& manifest : *old_manifests) {
      if (LiveCount(manifest) == 0) continue;
      if (Touches(manifest, changes.removed)) {
        Entries& entries = touched[{manifest.content, manifest.spec_id}];
        std::ranges::move(Carried({manifest}, changes.removed), std::back_inserter(entries));
        if (std::ssize(entries) >= kFullManifest) Write(manifest.content, manifest.spec_id, std::exchange(entries, {}));
      } else if (LiveCount(manifest) >= kFullManifest) {
        manifests_.push_back(manifest);
      } else {
        const int size =
            changes.join_manifests ? 0 : std::bit_width(static_cast<uint32_t>(LiveCount(manifest) / 2)) / 4;
        by_size[{manifest.content, manifest.spec_id, size}].push_back(manifest);
      }
    }
    if (removed_ != changes.removed.size())
      throw BugError("a commit removes a file that is not in {}", store_.location);
    for (auto& [kind, entries] : touched) {
      if (!entries.empty()) Write(kind.first, kind.second, std::move(entries));
    }
    for (const auto& [kind, alike] : by_size) {
      if (alike.size() >= (changes.join_manifests ? 2 : kJoinedAtOnce)) {
        Write(alike.front().content, alike.front().spec_id, Carried(alike, {}));
      } else {
        manifests_.insert(manifests_.end(), alike.begin(), alike.end());
      }
    }
    WriteAdded(changes.added);

    result_.list = WriteManifestList(lake_, files_, store_, stamp_, manifests_);
    return std::move(result_);
  }

 private:
  bool Touches(const ManifestFile& manifest, const std::set<std::string>& removed) const {
    return !removed.empty() && std::ranges::any_of(*lake_.ReadManifest(manifest), [&](const auto& entry) {
      return entry.IsLive() && removed.contains(entry.file.path);
    });
  }

  Entries Carried(const Manifests& manifests, const std::set<std::string>& removed) {
    Entries entries;
    for (const ManifestFile& manifest : manifests) {
      const auto old_entries = lake_.ReadManifest(manifest);
      for (const iceberg::ManifestEntry& entry : *old_entries) {
        if (!entry.IsLive()) continue;
        entries.push_back(entry);
        entries.back().status = EntryStatus::kExisting;
        if (!removed.contains(entry.file.path)) continue;
        entries.back().status = EntryStatus::kDeleted;
        entries.back().snapshot_id = stamp_.id;
        CountFile(entry.file, false, result_.counts);
        ++removed_;
      }
    }
    return entries;
  }

  void WriteAdded(const std::vector<iceberg::DataFile>& added) {
    std::map<std::pair<ManifestContent, int>, Entries> by_kind;
    for (const iceberg::DataFile& file : added) {
      const bool data = file.content == iceberg::FileContent::kData;
      by_kind[{data ? ManifestContent::kData : ManifestContent::kDeletes, file.spec_id}].push_back(
          {EntryStatus::kAdded, stamp_.id, stamp_.sequence_number, stamp_.sequence_number, file});
      CountFile(file, true, result_.counts);
    }
    for (auto& [kind, entries] : by_kind) Write(kind.first, kind.second, std::move(entries));
  }

  void Write(ManifestContent content, int spec_id, Entries entries) {
    manifests_.push_back(WriteManifest(lake_, files_, store_, stamp_, content, spec_id, std::move(entries)));
  }

  const Lake& lake_;
  NewFiles& files_;
  const iceberg::TableMetadata& store_;
  const iceberg::SnapshotStamp& stamp_;
  Manifests manifests_;
  size_t removed_ = 0;
  EditedManifests result_;
};

/// Damage to a snapshot that is going must not keep it for ever. What it hides is left to the search for orphans.
void UnlessDamaged(const std::function<void()>& read) {
  try {
    read();
  } catch (const CorruptError&) {
    return;
  }
}

}  // namespace

void FileChanges::Add(std::vector<iceberg::DataFile> files) { std::ranges::move(files, std::back_inserter(added)); }

void FileChanges::Remove(const Files& files) {
  for (const FilePtr& file : files) removed.insert(file->path);
}

void CountFile(const iceberg::DataFile& file, bool added, FileCounts& counts, int times) {
  const std::string prefix = added ? "added-" : "removed-";
  counts[prefix + "files-size"] += times * file.size;
  if (file.content == iceberg::FileContent::kData) {
    counts[added ? "added-data-files" : "deleted-data-files"] += times;
    counts[added ? "added-records" : "deleted-records"] += times * file.record_count;
  } else {
    counts[prefix + "delete-files"] += times;
    const std::string kind = file.content == iceberg::FileContent::kPositionDeletes ? "position" : "equality";
    counts[prefix + kind + "-delete-files"] += times;
    counts[prefix + kind + "-deletes"] += times * file.record_count;
  }
}

ManifestFile WriteManifest(const Lake& lake, NewFiles& files, const iceberg::TableMetadata& store,
                           const iceberg::SnapshotStamp& stamp, ManifestContent content, int spec_id, Entries entries) {
  const iceberg::PartitionSpec& spec = store.SpecById(spec_id);
  iceberg::EncodedManifest encoded =
      iceberg::EncodeManifest("", store.SchemaForSpec(spec), spec, content, stamp, entries);
  const std::string path = Formatted("{}/metadata/{}-m0.avro", store.location, storage::ChecksumUuid(encoded.bytes));
  encoded.description.path = path;
  files.Write(path, encoded.bytes);
  const int64_t bytes = DecodedBytes(entries);
  lake.Engine().Cached().Put(path, std::make_shared<const Entries>(std::move(entries)), bytes);
  return std::move(encoded.description);
}

std::string WriteManifestList(const Lake& lake, NewFiles& files, const iceberg::TableMetadata& store,
                              const iceberg::SnapshotStamp& stamp, const Manifests& manifests) {
  const std::string bytes = iceberg::EncodeManifestList(stamp, manifests);
  const std::string url =
      Formatted("{}/metadata/snap-{}-{}.avro", store.location, stamp.id.value, storage::ChecksumUuid(bytes));
  files.Write(url, bytes);
  lake.Engine().Cached().Put(url, std::make_shared<const Manifests>(manifests), DecodedBytes(manifests));
  return url;
}

iceberg::TableMetadata TombstoneStoreOf(const Table& table) {
  iceberg::TableMetadata store = *table.Metadata(Store::kChange);
  store.location = table.Base().location;
  return store;
}

EditedManifests EditManifests(const Lake& lake, NewFiles& files, const iceberg::TableMetadata& store,
                              const iceberg::SnapshotStamp& stamp, const std::string& old_list,
                              const FileChanges& changes) {
  return Editor(lake, files, store, stamp).Edit(old_list, changes);
}

FreedFiles Unreachable(const Lake& lake, const std::vector<std::string>& expired,
                       const std::vector<std::string>& kept) {
  std::map<std::string, ManifestFile> kept_manifests;
  for (const std::string& list : kept) {
    const auto manifests = lake.ReadManifestList(list);
    for (const ManifestFile& manifest : *manifests) kept_manifests.emplace(manifest.path, manifest);
  }
  FreedFiles freed;
  const auto add_files = [&](const ManifestFile& manifest) {
    const auto entries = lake.ReadManifest(manifest);
    for (const iceberg::ManifestEntry& entry : *entries) {
      if (entry.IsLive()) freed.content.insert(entry.file.path);
    }
  };
  std::map<std::string, size_t> holders;
  for (const std::string& list : expired) {
    UnlessDamaged([&] {
      const auto manifests = lake.ReadManifestList(list);
      for (const ManifestFile& manifest : *manifests) {
        if (++holders[manifest.path] > 1 || kept_manifests.contains(manifest.path)) continue;
        freed.metadata.insert(manifest.path);
        UnlessDamaged([&] { add_files(manifest); });
      }
    });
  }
  // A file may have moved to another manifest. A snapshot lists it only once, so that is not one which every expired
  // snapshot has as well: those are most of them, and need not be read.
  for (const auto& [path, manifest] : kept_manifests) {
    if (freed.content.empty() || holders[path] == expired.size()) continue;
    const auto entries = lake.ReadManifest(manifest);
    for (const iceberg::ManifestEntry& entry : *entries) {
      if (entry.IsLive()) freed.content.erase(entry.file.path);
    }
  }
  freed.metadata.insert(expired.begin(), expired.end());
  for (const std::string& list : kept) freed.metadata.erase(list);
  freed.metadata.erase("");
  return freed;
}

}  // namespace moulin::table
