#include "table/erase/erase.h"

#include <duckdb.hpp>

#include "common/error.h"
#include "iceberg/puffin/statistics.h"
#include "storage/checksums.h"
#include "storage/url.h"
#include "table/cleanup/archiving.h"
#include "table/cleanup/orphans.h"
#include "table/cleanup/retention.h"
#include "table/commit/binlog.h"
#include "table/erase/history_rewrite.h"
#include "table/model/change_columns.h"
#include "table/model/index.h"
#include "table/read/erasures.h"
#include "table/resolve/saved_resolutions.h"

namespace moulin::table {
namespace {

void DropStatistics(PendingCommit& commit) {
  const std::vector<std::string> urls = iceberg::StatisticsPaths(commit.Current().Base());
  if (urls.empty()) return;
  for (const std::string& url : urls) commit.Discard(url);
  for (const auto kind : {iceberg::StatisticsKind::kTable, iceberg::StatisticsKind::kPartition})
    SetStatistics(commit.Edit(Store::kBase), kind, {});
}

/// Work that was begun on the old files finds that the store has a new snapshot, and starts again.
void MarkErasure(PendingCommit& commit, Store store) {
  commit.NameNextSnapshot(store, SnapshotId(NewRandomId()), {{kErasureSummary, "true"}});
}

void AddErasure(PendingCommit& commit, const ErasedRows& erased) {
  const TxnId txn = commit.BeginTransaction();
  MarkErasure(commit, Store::kBase);
  commit.AddBaseSnapshot({.watermark = txn, .operation = "delete"});
  const Lake& lake = commit.GetLake();
  const Table& table = commit.Current();
  if (table.HasBinlog() && erased.Keys() && !erased.Keys()->Rows().Empty()) {
    const columnar::RowPieces keys =
        columnar::PiecesOf({{BufferSource(lake.Engine(), erased.Keys()->Rows())}}, {table.definition.columns});
    const columnar::RowBuffer deletes = AsDeltas(lake, table, keys, NameOf(Action::kDelete), txn);
    commit.AddLogSnapshot(Store::kBinlog, {.added = WriteBinlog(lake, commit.Files(), table, deletes)}, txn);
  }
  commit.EndTransaction(kEraseOperation, erased.Present(), true);
}

/// Moulin's own writers hold a lease, so their files need no age.
void DiscardOrphans(const Lake& lake, const Table& table, std::vector<std::string>& spared) {
  std::vector<std::string> urls;
  for (storage::ObjectInfo& file : lake.Files().List(FolderOf(table.record), true)) {
    // Those have no values of rows.
    if (!file.url.ends_with('/') && !file.url.ends_with(".metadata.json")) urls.push_back(std::move(file.url));
  }
  std::vector<std::string> suspects = FindAbandonedFiles(lake, INT64_MAX, &table);
  std::vector<std::string> foreign;
  for (std::string& url : Unreferenced(lake, std::move(urls))) {
    const bool is_own = storage::ChecksumIn(url) || !storage::BlockChecksumsUuidIn(url).empty() ||
                        url.starts_with(table.Base().location + "/index/") ||
                        (table.definition.HasKey() && url == SavedResolutionsUrl(table));
    (is_own ? suspects : foreign).push_back(std::move(url));
  }
  const std::vector<std::string> old = foreign.empty() ? foreign : FindOrphans(lake, table);
  for (std::string& url : foreign) (std::ranges::count(old, url) > 0 ? suspects : spared).push_back(std::move(url));
  DiscardIfOrphans(lake, suspects);
}

bool IsInAny(const std::string& url, const std::vector<std::string>& folders) {
  return std::ranges::any_of(folders, [&](const std::string& folder) { return url.starts_with(folder); });
}

bool AwaitDeletion(const Lake& lake, const std::vector<std::string>& folders, Deadline deadline) {
  // A busy table makes new garbage all the time.
  int64_t last = 0;
  for (bool is_first = true;; is_first = false) {
    std::vector<catalog::GarbageRecord> left = lake.Catalog().Snapshot()->DueGarbage(0, INT64_MAX);
    std::erase_if(left, [&](const catalog::GarbageRecord& garbage) {
      return (!is_first && garbage.id > last) ||
             (garbage.kind == catalog::GarbageKind::kFile && !IsInAny(garbage.url, folders));
    });
    if (left.empty()) return true;
    if (is_first) last = std::ranges::max(left, {}, &catalog::GarbageRecord::id).id;
    if (!is_first && std::chrono::steady_clock::now() > deadline) return false;
    if (!is_first) Sleep(std::chrono::milliseconds(50));
    try {
      DeleteGarbage(lake);
    } catch (const UnavailableError& error) {
      // Another table's files that cannot be deleted are its own trouble.
      const std::string_view message = error.what();
      if (std::ranges::any_of(folders, [&](const auto& one) { return message.find(one) != std::string::npos; })) throw;
    }
  }
}

}  // namespace

std::vector<std::string> EraseInCommit(PendingCommit& commit, catalog::Reader& snapshot, const ErasedRows& erased) {
  DropStatistics(commit);
  const Replacements replacements = RewriteFiles(commit.GetLake(), snapshot, commit.Files(), erased);
  std::set<std::string> held;
  for (const HeldFile& file : erased.Held()) held.insert(file.file->path);
  Unarchive(commit);
  bool has_changed = false;
  for (const Store store : kStores) {
    if (!commit.Current().Metadata(store) || !RewriteHistory(commit, store, held, replacements)) continue;
    has_changed = true;
    if (store != Store::kChange) continue;
    MarkErasure(commit, store);
    commit.AddLogSnapshot(store, {}, commit.Current().record.last_txn);
  }
  if (!erased.Versions().Empty()) {
    AddErasure(commit, erased);
  } else if (has_changed) {
    MarkErasure(commit, Store::kBase);
    commit.AddBaseSnapshot({});
  }
  ArchiveSnapshots(commit);

  std::vector<std::string> outside;
  const std::string folder = FolderOf(commit.Current().record) + "/";
  for (const auto& [path, instead] : replacements) {
    commit.Discard(path);
    for (const std::string& index : IndexFilesOf(commit.Current().Base(), path)) commit.Discard(index);
    if (!storage::IsInFolder(path, folder) && erased.InFiles().contains(path)) outside.push_back(path);
  }
  return outside;
}

void HastenGarbage(catalog::Writer& writer, const std::vector<std::string>& folders) {
  for (const catalog::GarbageRecord& garbage : writer.DueGarbage(INT64_MAX, INT64_MAX)) {
    if (garbage.not_before == 0 || !IsInAny(garbage.url, folders)) continue;
    writer.DeleteGarbage(garbage);
    writer.AddGarbage(garbage.url, 0);
  }
}

bool DeleteUnusedFiles(const Lake& lake, const std::set<ObjectId>& tables, const std::vector<std::string>& folders,
                       Deadline deadline, std::vector<std::string>& spared) {
  if (!AwaitDeletion(lake, folders, deadline)) return false;
  // Only now has all work ended that could leave a copy of an old file's rows.
  for (const ObjectId id : tables) {
    const auto snapshot = lake.Catalog().Snapshot();
    if (const auto record = snapshot->FindTable(id)) DiscardOrphans(lake, *lake.Load(*record), spared);
  }
  return AwaitDeletion(lake, folders, deadline);
}

}  // namespace moulin::table
