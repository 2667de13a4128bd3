#include "table/lake/snapshot_archive.h"

#include <algorithm>

#include "common/text/text.h"

namespace moulin::table {
namespace {

using iceberg::SnapshotPtr;
using iceberg::TableMetadata;

auto FirstAfterArchive(const TableMetadata& base) {
  const auto id = ParseInteger(PropertyOr(base.properties, kArchiveEndProperty));
  return id ? std::ranges::find(base.snapshots, SnapshotId(*id), &iceberg::Snapshot::id) : base.snapshots.end();
}

}  // namespace

MetadataPtr ReadArchiveFile(const Lake& lake, const std::string& url) {
  Cache& cache = lake.Engine().Cached();
  if (auto cached = cache.Get<TableMetadata>(url)) return cached;
  const auto part =
      std::make_shared<const TableMetadata>(iceberg::DecodeMetadata(url, storage::ReadStored(lake.Files(), url)));
  cache.Put(url, part, DecodedBytes(*part));
  return part;
}

std::vector<std::string> ArchiveFilesOf(const TableMetadata& store) {
  if (FirstAfterArchive(store) == store.snapshots.end()) return {};
  std::vector<std::string> urls = Split(PropertyOr(store.properties, kArchiveFilesProperty), ',');
  for (std::string& url : urls) url.insert(0, store.location + "/metadata/");
  return urls;
}

size_t FirstUnarchived(const TableMetadata& base) {
  const auto first = FirstAfterArchive(base);
  return first == base.snapshots.end() ? 0 : first - base.snapshots.begin();
}

Table WithArchivedSnapshots(const Lake& lake, Table table) {
  const std::vector<std::string> archive = ArchiveFilesOf(table.Base());
  if (archive.empty()) return table;
  const auto whole = std::make_shared<TableMetadata>(table.Base());
  const auto first = whole->snapshots.begin() + static_cast<int64_t>(FirstUnarchived(*whole));
  // Those that stay here are older than every archive file.
  std::vector<SnapshotPtr> tagged(whole->snapshots.begin(), first);
  std::vector<SnapshotPtr> archived;
  std::vector<iceberg::SnapshotLogEntry> log;
  for (const std::string& url : archive) {
    const MetadataPtr part = ReadArchiveFile(lake, url);
    std::erase_if(tagged, [&](const SnapshotPtr& snapshot) { return part->SnapshotById(snapshot->id) != nullptr; });
    archived.insert(archived.end(), part->snapshots.begin(), part->snapshots.end());
    log.insert(log.end(), part->snapshot_log.begin(), part->snapshot_log.end());
  }
  archived.insert(archived.begin(), tagged.begin(), tagged.end());
  archived.insert(archived.end(), first, whole->snapshots.end());
  whole->snapshots = std::move(archived);
  whole->snapshot_log.insert(whole->snapshot_log.begin(), log.begin(), log.end());
  table.stores[static_cast<size_t>(Store::kBase)] = whole;
  return table;
}

}  // namespace moulin::table
