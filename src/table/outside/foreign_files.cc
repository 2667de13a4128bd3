#include "table/outside/foreign_files.h"

#include "common/error.h"
#include "common/threads/cancellation.h"
#include "common/threads/parallel.h"
#include "storage/checksums.h"
#include "storage/url.h"

namespace moulin::table {
namespace {

using iceberg::FileContent;

/// One spelling for `file:/x`, `file:///x` and `/x`, and one for `s3a://` and `s3://`.
std::string Plain(const std::string& url) {
  std::string plain = url.starts_with("file:") ? storage::LocalPath(url) : url;
  if (storage::IsBucketUrl(url)) plain = storage::BucketLocation::Parse(url).Url();
  while (plain.ends_with('/')) plain.pop_back();
  return plain;
}

std::string ParentOf(const std::string& url) { return url.substr(0, url.rfind('/')); }

void AddTotals(const iceberg::DataFile& file, std::map<std::string, int64_t>& totals) {
  totals["total-files-size"] += file.size;
  totals[file.content == FileContent::kData ? "total-data-files" : "total-delete-files"] += 1;
  constexpr std::array kRows = {"total-records", "total-position-deletes", "total-equality-deletes"};
  totals[kRows.at(static_cast<size_t>(file.content))] += file.record_count;
}

}  // namespace

ForeignFiles::ForeignFiles(const Lake& lake, NewFiles& written, const std::string& metadata_location, UrlCheck check)
    : lake_(lake), written_(written), check_(std::move(check)) {
  check_(metadata_location);
  const std::string url = Reached(storage::FolderUrl(metadata_location));
  if (!lake.Files().Stat(url)) {
    throw InputError("there is no file {}; name the table's newest metadata file, such as metadata/v3.metadata.json",
                     url);
  }
  metadata_ = iceberg::DecodeMetadata(url, Read(url));
  const iceberg::SnapshotPtr current = metadata_.CurrentSnapshot();
  const std::string around = ParentOf(ParentOf(url));
  if (!current || !ParentOf(url).ends_with("/metadata") || Plain(around) == Plain(metadata_.location)) return;
  moved_to_ = around;
  // It may be only the metadata file that is kept apart from its table.
  const std::string& list = current->manifest_list;
  if (Relocated(list) == list || !lake.Files().Stat(Reached(list))) moved_to_.clear();
}

std::string ForeignFiles::Relocated(const std::string& recorded) const {
  if (moved_to_.empty()) return recorded;
  const std::string path = Plain(recorded);
  const std::string folder = Plain(metadata_.location);
  return path.starts_with(folder + "/") ? moved_to_ + path.substr(folder.size()) : recorded;
}

std::string ForeignFiles::Reached(const std::string& recorded) const {
  const std::string url = Relocated(recorded);
  if (!storage::IsBucketUrl(url) && !Plain(url).starts_with('/')) {
    throw CorruptError("{} is neither in the folder around the metadata file, nor an absolute path or a bucket's URL",
                       url);
  }
  check_(url);
  if (lake_.Owns(storage::FolderUrl(url)) || lake_.Owns(url)) {
    throw InputError(
        "{} is in this lake's own warehouse, whose cleanup could delete it; use UNDROP TABLE or CREATE TABLE AS, or "
        "copy the table's folder elsewhere and register the copy",
        url);
  }
  return url;
}

std::string ForeignFiles::Read(const std::string& url) const {
  // Far more than any metadata file has, so a data file that is named by mistake is not read into memory.
  constexpr int64_t kMostBytes = 1 << 30;
  if (storage::OpenStored(lake_.Files(), url)->Info().size > kMostBytes) {
    throw CorruptError("{} has more than the {} bytes that a metadata file may have", url, kMostBytes);
  }
  return storage::ReadStored(lake_.Files(), url);
}

void ForeignFiles::CopyManifests(const Table& table, iceberg::Snapshot& snapshot) {
  const std::string list = Reached(snapshot.manifest_list);
  Manifests manifests;
  std::map<std::string, int64_t> totals = {{"total-files-size", 0},       {"total-data-files", 0},
                                           {"total-delete-files", 0},     {"total-records", 0},
                                           {"total-position-deletes", 0}, {"total-equality-deletes", 0}};
  for (const iceberg::ManifestFile& manifest : iceberg::DecodeManifestList(list, Read(list))) {
    const Copied& copied = CopyManifest(table, manifest);
    if (!copied.totals.empty()) manifests.push_back(copied.manifest);
    for (const auto& [name, total] : copied.totals) totals[name] += total;
  }
  for (const auto& [name, total] : totals) snapshot.summary[name] = std::to_string(total);
  const std::string bytes =
      iceberg::EncodeManifestList({snapshot.id, snapshot.parent_id, snapshot.sequence_number}, manifests);
  snapshot.manifest_list =
      Formatted("{}/metadata/snap-{}-{}.avro", table.Base().location, snapshot.id.value, storage::ChecksumUuid(bytes));
  written_.Write(snapshot.manifest_list, bytes);
}

const ForeignFiles::Copied& ForeignFiles::CopyManifest(const Table& table, const iceberg::ManifestFile& manifest) {
  if (const auto found = manifests_.find(manifest.path); found != manifests_.end()) return found->second;
  const std::string url = Reached(manifest.path);
  Entries live = iceberg::DecodeManifest(manifest, Read(url));
  std::erase_if(live, [](const iceberg::ManifestEntry& entry) { return !entry.IsLive(); });
  FindFiles(live);

  const iceberg::PartitionSpec& spec = metadata_.SpecById(manifest.spec_id);
  Copied copied;
  Entries entries;
  for (iceberg::ManifestEntry& entry : live) {
    if (entry.file.partition.size() != spec.fields.size())
      throw CorruptError("{} does not fit its partition spec", url);
    const bool names_paths = !moved_to_.empty() && entry.file.content == FileContent::kPositionDeletes;
    for (iceberg::DataFile& file : names_paths ? RelocatedDeletes(table, entry.file) : std::vector{entry.file}) {
      AddTotals(file, copied.totals);
      entry.file = std::move(file);
      entries.push_back(entry);
    }
  }
  if (entries.empty()) return manifests_[manifest.path];
  try {
    const iceberg::EncodedManifest encoded =
        iceberg::EncodeManifest("", metadata_.SchemaForSpec(spec), spec, manifest.content,
                                {manifest.added_snapshot_id, std::nullopt, manifest.sequence_number}, entries);
    copied.manifest = encoded.description;
    copied.manifest.path =
        Formatted("{}/metadata/{}-m0.avro", table.Base().location, storage::ChecksumUuid(encoded.bytes));
    written_.Write(copied.manifest.path, encoded.bytes);
  } catch (const std::bad_variant_access&) {
    throw CorruptError("{} has partition values of other types than its spec", url);
  }
  return manifests_[manifest.path] = std::move(copied);
}

void ForeignFiles::FindFiles(Entries& entries) {
  std::vector<std::string> unseen;
  for (iceberg::ManifestEntry& entry : entries) {
    entry.file.path = Reached(entry.file.path);
    if (entry.file.format != "PARQUET") {
      throw CorruptError("{} is {}, and only Parquet is supported; have its writer rewrite it", entry.file.path,
                         entry.file.format);
    }
    if (!sizes_.contains(entry.file.path)) unseen.push_back(entry.file.path);
  }
  // In an object store each look is a round trip.
  constexpr int kSideBySide = 16;
  std::vector<std::optional<storage::ObjectInfo>> found(unseen.size());
  ParallelFor(kSideBySide, unseen.size(), [&](size_t i) {
    CheckCancelled();
    found[i] = lake_.Files().Stat(unseen[i]);
  });
  for (size_t i = 0; i < unseen.size(); ++i) {
    if (!found[i]) throw CorruptError("{} is missing", unseen[i]);
    sizes_[unseen[i]] = found[i]->size;
  }
  for (iceberg::ManifestEntry& entry : entries) {
    iceberg::DataFile& file = entry.file;
    // Tools that convert a table in place leave the old size, by which other readers look for the footer.
    if (std::exchange(file.size, sizes_.at(file.path)) != sizes_.at(file.path)) file.split_offsets.clear();
  }
}

std::vector<iceberg::DataFile> ForeignFiles::RelocatedDeletes(const Table& table, const iceberg::DataFile& deletes) {
  if (const auto found = deletes_.find(deletes.path); found != deletes_.end()) return found->second;
  std::vector<std::pair<FilePtr, PositionsPtr>> dead;
  const auto by_file = ReadPositionDeletes(lake_, deletes);
  for (const auto& [path, positions] : *by_file) {
    const iceberg::DataFile data{.path = Relocated(path), .spec_id = deletes.spec_id, .partition = deletes.partition};
    dead.emplace_back(std::make_shared<iceberg::DataFile>(data), positions);
  }
  return deletes_[deletes.path] = written_.WriteDeletes(table, dead);
}

}  // namespace moulin::table
