#include "table/compaction/manifest_rewrite.h"

#include <map>

#include "table/commit/pending_commit.h"

namespace moulin::table {

std::string ManifestRewriteDue(const Lake& lake, const Table& table) {
  constexpr int64_t kMany = 32;
  constexpr int32_t kFewEntries = 256;
  for (const MetadataPtr& store : table.stores) {
    std::map<std::pair<iceberg::ManifestContent, int>, int64_t> small;
    const auto manifests = lake.ReadManifestList(ManifestListOf(store ? store->CurrentSnapshot() : nullptr));
    for (const iceberg::ManifestFile& manifest : *manifests) {
      if (manifest.added_files + manifest.existing_files >= kFewEntries) continue;
      if (++small[{manifest.content, manifest.spec_id}] == kMany) return "a store has many small manifests";
    }
  }
  return "";
}

void RewriteManifests(const Lake& lake, ObjectId table) {
  const auto held = lake.TakeMaintenanceLock(table);
  NewFiles files(lake);
  ChangeTable(lake, files, table, [&](PendingCommit& commit, catalog::Reader& /*snapshot*/) {
    for (const Store store : kStores) {
      const MetadataPtr metadata = commit.Current().Metadata(store);
      if (!metadata || lake.ReadManifestList(ManifestListOf(metadata->CurrentSnapshot()))->size() < 2) continue;
      if (store == Store::kBase) {
        commit.AddBaseSnapshot({.files = {.join_manifests = true}});
      } else {
        commit.AddLogSnapshot(store, {.join_manifests = true}, commit.Current().record.last_txn);
      }
    }
  });
}

}  // namespace moulin::table
