#include "table/lake/lake.h"

#include <algorithm>
#include <filesystem>

#include "common/error.h"
#include "common/threads/parallel.h"
#include "iceberg/json/metadata_json.h"
#include "storage/url.h"
#include "table/lake/dropped_table.h"

namespace moulin::table {
namespace {

template <typename T, typename Decode>
std::shared_ptr<const T> ReadThrough(const Lake& lake, const std::string& path, const Decode& decode) {
  Cache& cache = lake.Engine().Cached();
  if (auto cached = cache.Get<T>(path)) return cached;
  const auto decoded = std::make_shared<const T>(decode(storage::ReadStored(lake.Files(), path)));
  cache.Put<T>(path, decoded, DecodedBytes(*decoded));
  return decoded;
}

}  // namespace

MetadataPtr Lake::ReadMetadata(const std::string& path) const {
  if (path.empty()) return nullptr;
  Cache& cache = engine_.Cached();
  if (auto cached = cache.Get<iceberg::TableMetadata>(path)) return cached;
  using LastRead = std::weak_ptr<const iceberg::TableMetadata>;
  const std::string folder = path.substr(0, path.rfind('/'));
  const auto last = cache.Get<LastRead>(folder);
  const auto metadata = std::make_shared<const iceberg::TableMetadata>(
      iceberg::DecodeNextMetadata(path, storage::ReadStored(Files(), path), last ? last->lock().get() : nullptr));
  // A process that follows a busy table would fill its cache with versions that it never reads again.
  for (const iceberg::MetadataLogEntry& earlier : metadata->metadata_log)
    cache.Erase<iceberg::TableMetadata>(earlier.path);
  cache.Put(path, metadata, DecodedBytes(*metadata));
  cache.Put(folder, std::make_shared<const LastRead>(metadata), sizeof(iceberg::TableMetadata));
  return metadata;
}

bool Lake::Owns(const std::string& url) const {
  return std::ranges::any_of(places_.own_prefixes, [&](const std::string& prefix) { return url.starts_with(prefix); });
}

void Lake::CheckPathsLeadNowhereElse() const {
  const std::string& recorded = catalog_.GetWarehouse().url;
  const std::string& actual = places_.warehouse;
  if (recorded == actual) return;
  if (!storage::IsBucketUrl(recorded) && !storage::IsBucketUrl(actual)) {
    const std::string path = storage::LocalPath(recorded);
    // If it is absent, this process may see the same folder by another path, as in a container.
    std::error_code unknown;
    if (!std::filesystem::exists(path, unknown) ||
        std::filesystem::equivalent(path, storage::LocalPath(actual), unknown))
      return;
  }
  throw InputError(
      "this lake is a copy, in {}, but its metadata leads other programs to the original's files in {}; run moulin "
      "replicate DATABASE --to NEW_LAKE, and give them that lake",
      actual, recorded);
}

Table Lake::NewTable(const catalog::Name& name, const Definition& definition, ObjectId id) const {
  Table table = table::NewTable(name, definition, catalog_.GetWarehouse().url, Now(), id);
  table.record.role = role_;
  return table;
}

TablePtr Lake::Load(const catalog::TableRecord& record) const {
  if (!record.damage.empty()) throw CorruptError("{}", record.damage);
  const std::array paths = {&record.base_metadata, &record.change_metadata, &record.binlog_metadata};
  std::array<MetadataPtr, paths.size()> stores;
  const auto read = [&](size_t i) { stores[i] = ReadMetadata(*paths[i]); };
  const auto is_distant = [&](const std::string* path) {
    return storage::IsBucketUrl(*path) && !engine_.Cached().Get<iceberg::TableMetadata>(*path);
  };
  std::ranges::count_if(paths, is_distant) > 1 ? SideBySide(paths.size(), read) : ParallelFor(1, paths.size(), read);
  return std::make_shared<Table>(TableFrom(record, std::move(stores)));
}

TablePtr Lake::Load(catalog::Reader& snapshot, ObjectId id) const {
  const auto record = snapshot.FindTable(id);
  if (!record || record->dropped_at)
    throw DroppedTableError("{} has been dropped", record ? "table " + record->name.ToString() : "the table");
  return Load(*record);
}

std::shared_ptr<const Manifests> Lake::ReadManifestList(const std::string& path) const {
  if (path.empty()) return std::make_shared<Manifests>();
  return ReadThrough<Manifests>(*this, path,
                                [&](const std::string& bytes) { return iceberg::DecodeManifestList(path, bytes); });
}

std::shared_ptr<const Entries> Lake::ReadManifest(const iceberg::ManifestFile& manifest) const {
  return ReadThrough<Entries>(*this, manifest.path,
                              [&](const std::string& bytes) { return iceberg::DecodeManifest(manifest, bytes); });
}

void Lake::FetchManifests(const Manifests& manifests, int64_t after_sequence) const {
  std::vector<const iceberg::ManifestFile*> unread;
  int64_t room = engine_.Cached().Capacity() / 64;
  for (const iceberg::ManifestFile& manifest : manifests) {
    if (manifest.sequence_number <= after_sequence || !storage::IsBucketUrl(manifest.path)) continue;
    if (engine_.Cached().Get<Entries>(manifest.path)) continue;
    room -= manifest.length;
    if (room > 0) unread.push_back(&manifest);
  }
  SideBySide(unread.size(), [&](size_t i) { ReadManifest(*unread[i]); });
}

std::unique_ptr<catalog::Lease> Lake::TakeWriteLock(ObjectId table) const {
  return catalog_.TakeLock(Formatted("{:016x}.write", table.value));
}

std::unique_ptr<catalog::Lease> Lake::TakeMaintenanceLock(ObjectId table, bool wait) const {
  return catalog_.TakeLock(Formatted("{:016x}.upkeep", table.value), wait);
}

int64_t DecodedBytes(const Entries& entries) {
  int64_t bytes = 0;
  for (const iceberg::ManifestEntry& entry : entries) bytes += 500 + (200 * std::ssize(entry.file.metrics));
  return bytes;
}

int64_t DecodedBytes(const Manifests& manifests) { return 500 * std::ssize(manifests); }

int64_t DecodedBytes(const iceberg::TableMetadata& metadata) {
  return 4000 + (1500 * std::ssize(metadata.snapshots)) +
         (200 * std::ssize(metadata.schemas) * std::ssize(metadata.CurrentSchema().fields));
}

}  // namespace moulin::table
