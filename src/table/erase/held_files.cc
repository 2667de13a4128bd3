#include "table/erase/held_files.h"

#include <unordered_set>

namespace moulin::table {
namespace {

void AddHeldFiles(const Lake& lake, const std::vector<iceberg::SnapshotPtr>& snapshots, Store store, bool of_tombstones,
                  std::vector<HeldFile>& held) {
  std::unordered_set<std::string> seen;
  for (const iceberg::SnapshotPtr& snapshot : snapshots) {
    const auto manifests = lake.ReadManifestList(of_tombstones ? TombstoneListOf(snapshot) : ManifestListOf(snapshot));
    for (const iceberg::ManifestFile& manifest : *manifests) {
      if (!seen.insert(manifest.path).second) continue;
      const auto entries = lake.ReadManifest(manifest);
      for (const iceberg::ManifestEntry& entry : *entries) {
        if (!entry.IsLive() || !seen.insert(entry.file.path).second) continue;
        held.push_back({FilePtr(entries, &entry.file), store, of_tombstones, snapshot,
                        entry.snapshot_id == snapshot->id && !KeepsRows(*snapshot)});
      }
    }
  }
}

}  // namespace

std::vector<HeldFile> HeldFiles(const Lake& lake, const Table& table) {
  std::vector<HeldFile> held;
  for (const Store store : kStores) {
    if (table.Metadata(store)) AddHeldFiles(lake, table.Metadata(store)->snapshots, store, false, held);
  }
  AddHeldFiles(lake, table.Base().snapshots, Store::kBase, true, held);
  return held;
}

std::vector<HeldFile> HeldBaseFiles(const Lake& lake, const std::vector<iceberg::SnapshotPtr>& snapshots) {
  std::vector<HeldFile> held;
  AddHeldFiles(lake, snapshots, Store::kBase, false, held);
  return held;
}

columnar::RowSourcePtr SourceOf(const Lake& lake, const Table& table, const HeldFile& held) {
  return held.store == Store::kBase && !held.has_tombstones ? DataSource(lake, table.Base(), *held.file)
                                                            : columnar::FileSource(lake.Engine(), *held.file);
}

const columnar::Fields& ColumnsAt(const iceberg::TableMetadata& store, const iceberg::Snapshot& snapshot) {
  return store.SchemaById(snapshot.schema_id.value_or(store.current_schema_id)).fields;
}

}  // namespace moulin::table
