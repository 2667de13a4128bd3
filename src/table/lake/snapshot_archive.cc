#include "table/lake/snapshot_archive.h"

#include <algorithm>

#include "common/text/text.h"

namespace moulin::table {
namespace {

using iceberg::SnapshotPtr;
using iceberg::TableMetadata;

auto Follower(const TableMetadata& base) {
  const auto id = ParseInteger(PropertyOr(base.properties, kFollowerProperty));
  return id ? std::ranges::find(base.snapshots, SnapshotId(*id), &iceberg::Snapshot::id) : base.snapshots.end();
}

}  // namespace

MetadataPtr ReadShelf(const Lake& lake, const std::string& url) {
  Cache& cache = lake.Engine().Cached();
  if (auto cached = cache.Get<TableMetadata>(url)) return cached;
  const auto shelf =
      std::make_shared<const TableMetadata>(iceberg::DecodeMetadata(url, storage::ReadStored(lake.Files(), url)));
  cache.Put(url, shelf, DecodedBytes(*shelf));
  return shelf;
}

std::vector<std::string> ShelvesOf(const TableMetadata& store) {
  if (Follower(store) == store.snapshots.end()) return {};
  std::vector<std::string> urls = Split(PropertyOr(store.properties, kShelvesProperty), ',');
  for (std::string& url : urls) url.insert(0, store.location + "/metadata/");
  return urls;
}

size_t FirstUnshelved(const TableMetadata& base) {
  const auto follower = Follower(base);
  return follower == base.snapshots.end() ? 0 : follower - base.snapshots.begin();
}

Table WithShelvedSnapshots(const Lake& lake, Table table) {
  const std::vector<std::string> shelves = ShelvesOf(table.Base());
  if (shelves.empty()) return table;
  const auto whole = std::make_shared<TableMetadata>(table.Base());
  const auto follower = whole->snapshots.begin() + static_cast<int64_t>(FirstUnshelved(*whole));
  // Those that stay here are older than every shelf.
  std::vector<SnapshotPtr> tagged(whole->snapshots.begin(), follower);
  std::vector<SnapshotPtr> shelved;
  std::vector<iceberg::SnapshotLogEntry> log;
  for (const std::string& url : shelves) {
    const MetadataPtr shelf = ReadShelf(lake, url);
    std::erase_if(tagged, [&](const SnapshotPtr& snapshot) { return shelf->SnapshotById(snapshot->id) != nullptr; });
    shelved.insert(shelved.end(), shelf->snapshots.begin(), shelf->snapshots.end());
    log.insert(log.end(), shelf->snapshot_log.begin(), shelf->snapshot_log.end());
  }
  shelved.insert(shelved.begin(), tagged.begin(), tagged.end());
  shelved.insert(shelved.end(), follower, whole->snapshots.end());
  whole->snapshots = std::move(shelved);
  whole->snapshot_log.insert(whole->snapshot_log.begin(), log.begin(), log.end());
  table.stores[static_cast<size_t>(Store::kBase)] = whole;
  return table;
}

}  // namespace moulin::table
