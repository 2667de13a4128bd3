#include "table/cleanup/retention.h"

#include <algorithm>
#include <exception>
#include <map>
#include <mutex>

#include "common/error.h"
#include "common/text/text.h"
#include "common/threads/parallel.h"
#include "iceberg/ref_retention.h"
#include "table/cleanup/archiving.h"
#include "table/cleanup/orphans.h"
#include "table/cleanup/snapshot_sampling.h"
#include "table/read/table_view.h"

namespace moulin::table {
namespace {

std::string NameOfHold(ObjectId table) { return Formatted("holds/{}", table.value); }

/// The version that was current at this time is the oldest that stays.
Millis CutoffOf(const PendingCommit& commit, catalog::Reader& snapshot) {
  const Table& table = commit.Current();
  Millis cutoff = commit.Ago(table.settings.keep_duration);
  const Millis earliest = commit.Ago(table.settings.keep_duration + table.settings.keep_extension);
  for (const std::string& hold : snapshot.CheckpointsNamed(NameOfHold(table.record.id))) {
    const TxnId held(ParseInteger(hold).value_or(0));
    for (const catalog::TransactionRecord& next : snapshot.Transactions(table.record.id, held, held.Next())) {
      if (next.committed_at > earliest) cutoff = std::min(cutoff, next.committed_at - 1);
    }
  }
  return cutoff;
}

TxnId OldestVersionToKeep(const Table& table, catalog::Reader& snapshot, Millis cutoff, bool by_commit_time,
                          int64_t count) {
  const catalog::TableRecord& record = table.record;
  // By default the version that was current at the cutoff stays, so that time travel reaches that far.
  const auto at_cutoff = snapshot.TransactionAt(record.id, cutoff);
  TxnId oldest = at_cutoff ? at_cutoff->id : TxnId();
  if (at_cutoff && by_commit_time) oldest = oldest.Next();
  return std::max(record.oldest_txn, std::min(oldest, TxnId(record.last_txn.value + 1 - count)));
}

/// The first base snapshot that a version from `oldest` on is read from. Null if one is read from changes alone.
iceberg::SnapshotPtr FirstSnapshotNeeded(const Table& table, catalog::Reader& snapshot, TxnId oldest, Millis cutoff) {
  const catalog::TableRecord& record = table.record;
  iceberg::SnapshotPtr first = table.Base().CurrentSnapshot();
  // The last version, once folded, need not outlive the cutoff in the schema that it was written with.
  if (!first || (oldest == record.last_txn && !table.HasPendingChanges() && iceberg::WrittenAt(*first) <= cutoff))
    return first;
  std::optional<int> schema;
  const auto read_from_oldest = [&](TxnId last) {
    return snapshot.Transactions(record.id, TxnId(oldest.value - 1), last);
  };
  // A table that has only ever had one schema is settled by its oldest version, if that can be read.
  std::vector<catalog::TransactionRecord> transactions = read_from_oldest(oldest.Next());
  if (table.Base().schemas.size() > 1 || transactions.empty() || !BaseSnapshotFor(table, transactions.front())) {
    transactions = read_from_oldest(record.last_txn);
  }
  for (const auto& transaction : transactions) {
    // Within one schema, later versions are read from later snapshots.
    if (std::exchange(schema, transaction.schema_id) == transaction.schema_id) continue;
    const auto found = BaseSnapshotFor(table, transaction);
    if (!found) {
      schema.reset();
      continue;
    }
    const iceberg::SnapshotPtr& needed = *found;
    if (!needed) return nullptr;
    // Not by sequence number, which is zero in all snapshots of format version 1.
    const auto& snapshots = table.Base().snapshots;
    if (std::ranges::find(snapshots, needed) < std::ranges::find(snapshots, first)) first = needed;
  }
  return first;
}

struct Deletions {
  std::vector<std::string> files;
  std::vector<std::string> folders;
};

Deletions ToDelete(const Lake& lake, const std::vector<catalog::GarbageRecord>& due) {
  using enum catalog::GarbageKind;
  Deletions deletions;
  std::vector<std::string> suspects;
  for (const catalog::GarbageRecord& garbage : due) {
    if (garbage.kind == kInlinedRows) continue;
    (garbage.kind == kFile     ? deletions.files
     : garbage.kind == kFolder ? deletions.folders
                               : suspects)
        .push_back(garbage.url);
  }
  try {
    std::ranges::move(Unreferenced(lake, std::move(suspects)), std::back_inserter(deletions.files));
  } catch (const CorruptError&) {
    // Nobody can tell what a damaged table needs, so the suspects stay. Its next search for orphans reports it.
  }
  return deletions;
}

std::string ParentOf(const std::string& url) { return url.substr(0, url.rfind('/')); }

/// The first failure in each folder.
using Refusals = std::map<std::string, std::exception_ptr>;

/// After a failure it passes over the rest of that folder, so that one table's trouble stops no other's cleanup.
Refusals DeleteAll(const Lake& lake, const Deletions& deletions) {
  Refusals refusals;
  std::mutex mutex;
  const auto remove = [&](const std::string& url, void (storage::ObjectStore::*how)(const std::string&)) {
    if (const std::scoped_lock lock(mutex); refusals.contains(ParentOf(url))) return;
    try {
      (lake.Files().*how)(url);
    } catch (const UnavailableError&) {
      const std::scoped_lock lock(mutex);
      refusals.emplace(ParentOf(url), std::current_exception());
    }
  };
  // In an object store each delete is a round trip. Folders go after the files, as they may hold some of them.
  constexpr int kSideBySide = 16;
  ParallelFor(kSideBySide, deletions.files.size(),
              [&](size_t i) { remove(deletions.files[i], &storage::ObjectStore::Delete); });
  for (const std::string& url : deletions.folders) remove(url, &storage::ObjectStore::DeleteFolder);
  return refusals;
}

}  // namespace

void ExpireInCommit(PendingCommit& commit, catalog::Reader& snapshot, const ExpiryRequest& request) {
  const Table& table = commit.Current();
  if (!table.settings.cleanup_enabled) return;
  for (const std::string& ref : iceberg::OutlivedRefs(table.Base(), commit.Time() - commit.Doubt(INT64_MAX)))
    commit.Edit(Store::kBase).refs.erase(ref);
  const Millis cutoff = request.older_than ? *request.older_than : CutoffOf(commit, snapshot);
  const int64_t count = request.retain_last.value_or(table.settings.keep_min_count);
  const Millis grace = request.older_than ? 0 : GraceOf(table);

  const TxnId oldest = OldestVersionToKeep(table, snapshot, cutoff, request.older_than.has_value(), count);
  const Table whole = WithArchivedSnapshots(commit.GetLake(), table);
  const iceberg::SnapshotPtr needed = FirstSnapshotNeeded(whole, snapshot, oldest, cutoff);
  const auto& snapshots = whole.Base().snapshots;
  const size_t floor = needed ? std::ranges::find(snapshots, needed) - snapshots.begin() : 0;
  ExpireBaseSnapshots(commit, whole, std::min(floor, FirstSnapshotToKeep(whole.Base(), cutoff, count)), grace);
  commit.ForgetBefore(oldest);

  if (table.definition.HasKey()) {
    const auto past_ttl = snapshot.TransactionAt(table.record.id, commit.Ago(table.settings.change_ttl));
    if (past_ttl) TrimLog(commit, Store::kChange, std::min(past_ttl->id, WatermarkOf(needed)));
  }
  for (const Store store : {Store::kChange, Store::kBinlog}) {
    if (!table.Metadata(store)) continue;
    commit.ExpireSnapshots(store, FirstSnapshotToKeep(*table.Metadata(store), std::max(cutoff, commit.Ago(kHour)), 1),
                           grace);
  }
  SampleSnapshots(commit, snapshot);
  ArchiveSnapshots(commit);
}

void HoldVersions(catalog::Writer& writer, ObjectId holder, ObjectId table, std::optional<TxnId> txn) {
  writer.PutCheckpoint(holder, NameOfHold(table), txn ? std::to_string(txn->value) : "");
}

void TrimLog(PendingCommit& commit, Store store, TxnId through) {
  const Table& table = commit.Current();
  const TxnId trimmed = table.TrimmedThrough(store);
  if (through <= trimmed) return;
  Files files = LogFiles(commit.GetLake(), table, store, TxnId(), through);
  std::erase_if(files, [&](const FilePtr& file) { return TransactionsIn(*file).last > through; });
  FileChanges changes;
  changes.Remove(files);
  if (!files.empty()) commit.AddLogSnapshot(store, changes, table.record.last_txn);
  commit.Edit(store).properties[std::string(kTrimmedProperty)] = std::to_string(through.value);
}

void PurgeDroppedTables(const Lake& lake) {
  const auto due = [&](catalog::Reader& reader) {
    std::vector<catalog::TableRecord> tables = reader.DroppedTables();
    std::erase_if(tables, [&](const auto& table) {
      return !table.damage.empty() || *table.dropped_at > lake.Ago(kDroppedTableAge);
    });
    return tables;
  };
  if (due(*lake.Catalog().Snapshot()).empty()) return;
  lake.Catalog().Commit([&](catalog::Writer& writer) {
    for (const catalog::TableRecord& table : due(writer)) PurgeTable(writer, table);
  });
}

DeletedGarbage DeleteGarbage(const Lake& lake) {
  constexpr int64_t kAtOnce = 10'000;
  int64_t deleted = 0;
  while (true) {
    // The entries are read before the leases, so a reader that starts in between cannot reach them.
    std::vector<catalog::GarbageRecord> due =
        lake.Catalog().Snapshot()->DueGarbage(lake.Ago(kLongestGrace) + kLongestGrace, kAtOnce);
    const int64_t first_held = lake.Catalog().FirstHeldGarbage();
    const size_t held =
        std::erase_if(due, [&](const catalog::GarbageRecord& garbage) { return garbage.id >= first_held; });
    if (due.empty()) return {deleted, held > 0};
    const Deletions deletions = ToDelete(lake, due);
    const Refusals refusals = DeleteAll(lake, deletions);
    std::erase_if(due, [&](const catalog::GarbageRecord& garbage) { return refusals.contains(ParentOf(garbage.url)); });
    if (due.empty()) std::rethrow_exception(refusals.begin()->second);
    lake.Catalog().Commit([&](catalog::Writer& writer) {
      for (const catalog::GarbageRecord& garbage : due) writer.DeleteGarbage(garbage);
    });
    if (!refusals.empty()) std::rethrow_exception(refusals.begin()->second);
    deleted += std::ssize(deletions.files) + std::ssize(deletions.folders);
  }
}

}  // namespace moulin::table
