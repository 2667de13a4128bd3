#include "table/upkeep.h"

#include "common/error.h"
#include "common/text.h"
#include "table/change_columns.h"
#include "table/fold.h"
#include "table/retention.h"
#include "table/scan_plan.h"
#include "table/upkeep_failures.h"

namespace moulin::table {

void KeepUpAfterWrite(const Lake& lake, ObjectId table) {
  constexpr Backlog kLimit = {.transactions = 100, .files = 1000, .rows = 5'000'000};
  constexpr int64_t kCommitsBetweenCleanups = 64;
  auto snapshot = lake.Catalog().Snapshot();
  const TablePtr now = lake.Load(*snapshot, table);
  const Backlog backlog = BacklogOf(lake, *now);
  snapshot.reset();
  const bool too_large =
      backlog.transactions >= kLimit.transactions || backlog.files >= kLimit.files || backlog.rows >= kLimit.rows;
  if (too_large && now->settings.optimizing_enabled) {
    AttemptUpkeep(lake, table, kFoldUpkeep, [&] { Fold(lake, table, false); });
  }
  if (now->record.last_txn.value % kCommitsBetweenCleanups != 0) return;
  AttemptUpkeep(lake, table, kCleanupUpkeep, [&] {
    NewFiles files(lake);
    ChangeTable(lake, files, table, [](Draft& draft, catalog::Reader& newest) { ExpireInDraft(draft, newest); });
  });
  AttemptUpkeep(lake, ObjectId(), kDeletionUpkeep, [&] { DeleteGarbage(lake); });
}

void CreateTag(const Lake& lake, ObjectId table, const std::string& tag) {
  if (tag.empty() || ParseInteger(tag)) throw InputError("a tag's name cannot be empty or a number, as '{}' is", tag);
  Fold(lake, table);
  NewFiles files(lake);
  ChangeTable(lake, files, table, [&](Draft& draft, catalog::Reader& /*snapshot*/) {
    const Table& current = draft.Current();
    if (tag == iceberg::kMainBranch || current.Base().refs.contains(tag)) {
      throw InputError("table {} already has a tag or branch '{}'; choose another name", current.Name(), tag);
    }
    FoldInDraft(draft);
    // A tag is read in its snapshot's schema, so the snapshot must have today's.
    const iceberg::SnapshotPtr last = current.Base().CurrentSnapshot();
    if (!last || last->schema_id != current.Base().current_schema_id) draft.AddBaseSnapshot({});
    const SnapshotId tagged = *current.Base().current_snapshot_id;
    draft.Edit(Store::kBase).refs[tag] = {.snapshot_id = tagged, .is_tag = true};
  });
}

void DropTag(const Lake& lake, ObjectId table, const std::string& tag) {
  NewFiles files(lake);
  ChangeTable(lake, files, table, [&](Draft& draft, catalog::Reader& /*snapshot*/) {
    if (tag == iceberg::kMainBranch || draft.Edit(Store::kBase).refs.erase(tag) == 0) {
      throw InputError("table {} has no tag '{}'", draft.Current().Name(), tag);
    }
  });
}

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
  const auto turn = lake.TakeUpkeepTurn(table);
  NewFiles files(lake);
  ChangeTable(lake, files, table, [&](Draft& draft, catalog::Reader& /*snapshot*/) {
    for (const Store store : kStores) {
      const MetadataPtr metadata = draft.Current().Metadata(store);
      if (!metadata || lake.ReadManifestList(ManifestListOf(metadata->CurrentSnapshot()))->size() < 2) continue;
      if (store == Store::kBase) {
        draft.AddBaseSnapshot({.files = {.join_manifests = true}});
      } else {
        draft.AddLogSnapshot(store, {.join_manifests = true}, draft.Current().record.last_txn);
      }
    }
  });
}

void RollBack(Transaction& transaction, const TableView& version) {
  const Lake& lake = transaction.GetLake();
  const Table& table = *version.table;
  // Merged in the version's own columns, and only then converted to today's.
  const columnar::Fields& columns = table.definition.columns;
  const columnar::RowBuffer rows = columnar::Collect(
      lake.Engine(), WithStagingColumns(columns),
      WithConstants(columnar::PiecesOf(PlanScan(lake, version, {version.columns}).parts, {columns}),
                    {{ActionField(), std::string(NameOf(Action::kInsert))}, {HintField(), std::string(kExactHint)}}));
  transaction.Truncate(table.record.id, "ROLLBACK");
  transaction.Stage(table.record.id, rows, "ROLLBACK");
}

}  // namespace moulin::table
