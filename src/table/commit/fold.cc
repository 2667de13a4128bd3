#include "table/commit/fold.h"

#include <duckdb.hpp>

#include "columnar/rows/partitioner.h"
#include "columnar/rows/pruning.h"
#include "common/error.h"
#include "common/threads/parallel.h"
#include "storage/checksums.h"
#include "table/commit/binlog.h"
#include "table/model/change_columns.h"
#include "table/read/inlined_rows.h"
#include "table/resolve/bucket_groups.h"
#include "table/resolve/resolve_slice.h"
#include "table/resolve/saved_resolutions.h"

namespace moulin::table {
namespace {

/// The resolutions of all bucket groups, joined.
struct Resolved {
  /// Each base file that was looked at, with its dead rows before, and those that the changes add.
  std::vector<std::pair<BaseFile, PositionsPtr>> base;
  /// The new rows: those that were picked from change files, and the others.
  std::vector<std::pair<FilePtr, PositionsPtr>> picked;
  std::vector<columnar::ScanPart> rows;
  std::vector<columnar::RowBuffer> deltas;
  columnar::RowBuffer tombstones;
};

Resolved ResolveGroups(const Lake& lake, const TableView& view, const std::vector<BucketGroup>& groups,
                       const ResolveRequest& request) {
  const DeleteIndex deletes(lake, *view.table, view.base);
  std::vector<std::pair<ResolveInput, Resolution>> results(groups.size());
  ParallelFor(lake.Engine().Threads(), groups.size(), [&](size_t i) {
    if (!groups[i].HasChanges() && !request.overwrite) return;
    results[i].first = groups[i].Input(lake.Engine(), deletes);
    results[i].second = Resolve(lake.Engine(), results[i].first, request);
  });
  Resolved all{.tombstones = columnar::RowBuffer(TombstoneColumns(request))};
  for (size_t group = 0; group < groups.size(); ++group) {
    auto& [input, resolution] = results[group];
    for (size_t i = 0; i < input.base.size(); ++i) all.base.emplace_back(input.base[i], resolution.dead[i]);
    for (size_t i = 0; i < groups[group].changes.size(); ++i) {
      if (resolution.picked[i]) all.picked.emplace_back(groups[group].changes[i], std::move(resolution.picked[i]));
    }
    std::ranges::move(resolution.NewRows(lake.Engine(), input.changes), std::back_inserter(all.rows));
    std::ranges::move(resolution.deltas, std::back_inserter(all.deltas));
    all.tombstones.Add(resolution.tombstones);
  }
  return all;
}

/// Writes the new rows and tombstones.
PendingCommit::BaseSnapshot WriteRows(const Lake& lake, NewFiles& files, const Table& table, Resolved& resolved) {
  PendingCommit::BaseSnapshot snapshot;
  columnar::FileLayout by_key = files.Layout(table, Store::kBase);
  by_key.sorts_runs = true;
  columnar::FileWriter rows(lake.Engine(), by_key);
  for (auto& [file, picked] : resolved.picked) {
    if (PartitionsAsBase(table, file->spec_id)) picked = rows.AddSortedGroups(file->partition, *file, *picked);
    if (picked->isEmpty()) continue;
    resolved.rows.push_back({columnar::FileSource(lake.Engine(), *file), columnar::RowMask::Only(picked)});
  }
  rows.Add(columnar::PiecesOf(std::move(resolved.rows), {table.definition.columns}));
  snapshot.files.Add(rows.Finish());

  columnar::FileLayout layout = files.Layout(table, Store::kChange);
  layout.columns = resolved.tombstones.Columns();
  layout.key.clear();
  layout.new_url = [&] {
    return files.Add(table.Base().location + "/tombstones/" + storage::BlockChecksumsUuid() + ".parquet");
  };
  columnar::FileWriter tombstones(lake.Engine(), layout);
  tombstones.Add(columnar::PiecesOf({{columnar::BufferSource(lake.Engine(), resolved.tombstones)}}, {layout.columns}));
  snapshot.tombstones.Add(tombstones.Finish());
  return snapshot;
}

int64_t LatestOf(const iceberg::DataFile& file, const iceberg::Field& time_column) {
  return std::get<int64_t>(columnar::ValuesIn(file, time_column).ranges.at(0).upper);
}

/// Tombstone files that no write after the folded ones can be held back by. Only the oldest go, because a newer
/// tombstone of a key hides an older one.
Files ExpiredTombstones(const Lake& lake, const TableView& view, const std::vector<BucketGroup>& groups) {
  Files files = LiveFiles(lake, TombstoneListOf(view.base));
  int64_t last_commit = 0;
  for (const BucketGroup& group : groups) {
    if (!group.changes.empty()) last_commit = std::max(last_commit, LatestOf(*group.changes.back(), CommitTimeField()));
  }
  // A delete is dated by the clock even while that is in doubt.
  const catalog::LakeTime time = lake.Time();
  last_commit = std::min(last_commit, (time.Now() - time.Doubt(view.rules.tombstone_ttl)) * 1000);
  files.erase(
      std::ranges::find_if(files, [&](const FilePtr& file) { return LatestOf(*file, ExpiryField()) > last_commit; }),
      files.end());
  return files;
}

void AddFold(PendingCommit& commit, const Folded& folded) {
  // It may not be there, and one that is saved meanwhile is made again.
  if (BacklogOf(commit.GetLake(), commit.Current()).rows >= kRowsWorthSaving) {
    commit.Discard(SavedResolutionsUrl(commit.Current()));
  }
  commit.AddBaseSnapshot(folded.base);
  if (!folded.binlog.added.empty()) commit.AddLogSnapshot(Store::kBinlog, folded.binlog, *folded.base.watermark);
}

/// A fold has the date of the last commit in it. DuckDB reads the last snapshot from before its statement began, and
/// it may be that statement's load of the table that causes the fold.
Folded Dated(const PendingCommit& commit, Folded folded) {
  const Table& table = commit.Current();
  // Its rows may have been dated back.
  if (!table.rules.sequence.empty() && commit.Doubt(table.rules.tombstone_ttl) > 0) return folded;
  PendingCommit::BaseSnapshot& base = folded.base;
  for (const FilePtr& file :
       LogFiles(commit.GetLake(), table, Store::kChange, table.record.watermark, *base.watermark)) {
    base.since = std::max(base.since.value_or(0), LatestOf(*file, CommitTimeField()) / 1000);
  }
  return folded;
}

/// All of a fold but its binlog.
Folded WriteBase(const Lake& lake, NewFiles& files, const TableView& view, const std::vector<BucketGroup>& groups,
                 Resolved& resolved) {
  const TablePtr& table = view.table;
  Folded folded{WriteRows(lake, files, *table, resolved)};
  folded.base.watermark = view.through;
  folded.base.change_sequence = table->Metadata(Store::kChange)->last_sequence_number;
  folded.base.tombstones.Remove(ExpiredTombstones(lake, view, groups));
  std::vector<std::pair<FilePtr, PositionsPtr>> dead;
  for (const auto& [base, newly_dead] : resolved.base) {
    if (newly_dead) dead.emplace_back(base.file, newly_dead);
  }
  folded.base.files.Add(files.WriteDeletes(*table, dead));
  return folded;
}

/// Whether a fold would write many files for few rows.
bool AreScattered(const Table& table, const std::vector<columnar::RowBuffer>& deltas) {
  constexpr size_t kFewPartitions = 32;
  constexpr int64_t kRowsWorthAFile = 4096;
  if (table.definition.partitioning.empty()) return false;
  columnar::Partitioner partitioner(table.definition.partitioning, WithChangeColumns(table.definition.columns));
  int64_t rows = 0;
  for (const columnar::RowBuffer& run : deltas) {
    rows += run.Rows();
    run.ForEach([&](duckdb::DataChunk& batch) { partitioner.Assign(batch); });
  }
  return partitioner.Count() > kFewPartitions && std::cmp_less(rows / kRowsWorthAFile, partitioner.Count());
}

/// If `may_put_off`, the result may be only the binlog's files, with no watermark.
Folded WriteChanges(const Lake& lake, NewFiles& files, const TablePtr& table, bool may_put_off) {
  const TableView view = CurrentView(table);
  const std::vector<BucketGroup> groups = GroupByBucket(lake, view, lake.Now());
  ResolveRequest request = RequestFor(view);
  request.deltas_after = table->LoggedThrough();
  request.deltas = table->HasBinlog() && request.deltas_after < view.through;
  Resolved resolved = ResolveGroups(lake, view, groups, request);
  Folded folded;
  if (!may_put_off || !AreScattered(*table, resolved.deltas)) folded = WriteBase(lake, files, view, groups, resolved);
  if (request.deltas) {
    folded.binlog.Add(WriteBinlog(lake, files, *table, std::move(resolved.deltas)));
  }
  return folded;
}

/// Each time that the binlog is extended, all that is pending is resolved again.
bool MayPutOffFold(const Lake& lake, catalog::Reader& snapshot, const Table& table) {
  constexpr int64_t kMostAppends = 32;
  const TxnId watermark = table.record.watermark;
  const auto first = snapshot.Transactions(table.record.id, watermark, watermark.Next());
  return BacklogOf(lake, table).appends < kMostAppends && !first.empty() &&
         std::abs(lake.Now() - first.front().committed_at) < table.settings.minor_interval;
}

TablePtr CatchUp(const Lake& lake, ObjectId table, bool wait, bool only_binlog) {
  const auto held = lake.TakeMaintenanceLock(table, wait);
  std::optional<TxnId> goal;
  while (true) {
    const auto snapshot = lake.Catalog().Snapshot();
    TablePtr before = lake.Load(*snapshot, table);
    if (!goal) goal = before->record.last_txn;
    if (!held || (only_binlog ? before->LoggedThrough() : before->record.watermark) >= *goal) return before;
    NewFiles files(lake);
    try {
      before = WithRowsInFiles(lake, before);
      if (!before->HasPendingChanges()) continue;
      const bool may_put_off = only_binlog && MayPutOffFold(lake, *snapshot, *before);
      CommitFold(lake, files, *before, WriteChanges(lake, files, before, may_put_off));
    } catch (const ConflictError&) {
      // A writer that had lost its lock woke up and committed. The loop starts again from there.
    }
  }
}

}  // namespace

Folded WriteFold(const Lake& lake, NewFiles& files, const TablePtr& table) {
  return WriteChanges(lake, files, table, false);
}

bool CommitFold(const Lake& lake, NewFiles& files, const Table& before, const Folded& folded) {
  bool added = false;
  ChangeTable(lake, files, before.record.id, [&](PendingCommit& commit, catalog::Reader& /*now*/) {
    // Whatever gives changes another meaning folds them first, which changes the base's snapshot.
    const iceberg::TableMetadata& base = commit.Current().Base();
    added = base.current_snapshot_id == before.Base().current_snapshot_id &&
            base.default_spec_id == before.Base().default_spec_id &&
            commit.Current().LoggedThrough() == before.LoggedThrough();
    if (!added) return;
    if (folded.base.watermark) return AddFold(commit, Dated(commit, folded));
    commit.AddLogSnapshot(Store::kBinlog, folded.binlog, before.record.last_txn);
    commit.Edit(Store::kBinlog).properties[std::string(kLoggedProperty)] = std::to_string(before.record.last_txn.value);
  });
  return added;
}

TablePtr Fold(const Lake& lake, ObjectId table, bool wait) { return CatchUp(lake, table, wait, false); }

TablePtr LogChanges(const Lake& lake, ObjectId table) { return CatchUp(lake, table, true, true); }

columnar::RowBuffer UnloggedChanges(const Lake& lake, const TablePtr& table) {
  const TableView view = CurrentView(table);
  ResolveRequest request = RequestFor(view);
  request.deltas = true;
  request.deltas_after = table->LoggedThrough();
  return AsBinlogRows(lake, *table, ResolveGroups(lake, view, GroupByBucket(lake, view, lake.Now()), request).deltas);
}

void FoldInCommit(PendingCommit& commit) {
  if (!commit.Current().HasPendingChanges()) return;
  commit.MoveInlined();
  const auto table = std::make_shared<const Table>(commit.Current());
  AddFold(commit, Dated(commit, WriteFold(commit.GetLake(), commit.Files(), table)));
}

void FoldFirstLoad(PendingCommit& commit, const Staged& staged) {
  const Lake& lake = commit.GetLake();
  const TableView view = CurrentView(std::make_shared<const Table>(commit.Current()));
  const ResolveRequest request = RequestFor(view);
  if (ResolvePlan(request, false).materialize) return;
  const std::vector<BucketGroup> groups = GroupByBucket(lake, view, commit.Time());
  Resolved resolved = ResolveGroups(lake, view, groups, request);
  uint64_t picked = 0;
  for (const auto& [file, positions] : resolved.picked) picked += positions->cardinality();
  if (std::cmp_not_equal(picked, staged.rows.Rows())) return;
  Folded folded = WriteBase(lake, commit.Files(), view, groups, resolved);
  folded.binlog.Add(WriteInserts(lake, commit.Files(), *view.table, staged, view.through));
  AddFold(commit, folded);
}

void OverwriteInCommit(PendingCommit& commit, const Staged& staged) {
  FoldInCommit(commit);
  const Lake& lake = commit.GetLake();
  const auto table = std::make_shared<const Table>(commit.Current());
  const TxnId txn = commit.BeginTransaction();
  TableView view = CurrentView(table);
  const iceberg::SnapshotPtr old = view.base;
  view.staged = staged;
  // Only the binlog needs the old rows.
  if (!table->HasBinlog()) view.base = nullptr;
  std::vector<BucketGroup> groups = GroupByBucket(lake, view, commit.Time());
  for (BucketGroup& group : groups) group.tombstones.clear();
  ResolveRequest request = RequestFor(view);
  request.deltas = table->HasBinlog();
  request.overwrite = true;
  Resolved resolved = ResolveGroups(lake, view, std::exchange(groups, {}), request);

  Folded folded{WriteRows(lake, commit.Files(), *table, resolved)};
  folded.base.watermark = txn;
  folded.base.files.Remove(LiveFiles(lake, ManifestListOf(old)));
  folded.base.files.Remove(LiveFiles(lake, ManifestListOf(old), iceberg::ManifestContent::kDeletes));
  folded.base.tombstones.Remove(LiveFiles(lake, TombstoneListOf(old)));
  if (request.deltas) {
    std::vector<columnar::ScanPart> unmatched;
    unmatched.reserve(resolved.base.size());
    for (const auto& [base, matched] : resolved.base) {
      unmatched.push_back(
          {columnar::FileSource(lake.Engine(), *base.file), columnar::RowMask::Except(Union(base.dead, matched))});
    }
    columnar::RowBuffer deltas =
        AsDeltas(lake, *table, columnar::PiecesOf(std::move(unmatched), {view.columns}), NameOf(Action::kDelete), txn);
    deltas.Add(MergeDeltas(lake, *table, std::move(resolved.deltas)));
    folded.binlog.Add(WriteBinlog(lake, commit.Files(), *table, deltas));
  }
  AddFold(commit, folded);
  commit.EndTransaction(staged.operation, staged.rows.Rows(), true);
}

Backlog BacklogOf(const Lake& lake, const Table& table) {
  Backlog backlog{.transactions = table.record.last_txn.value - table.record.watermark.value};
  if (table.record.inlined > 0) backlog.rows = InlinedRows(lake, table.record).Rows();
  TxnId last;
  for (const FilePtr& file : LogFiles(lake, table, Store::kChange, table.record.watermark, table.record.last_txn)) {
    ++backlog.files;
    backlog.rows += file->record_count;
    const TxnRange held = TransactionsIn(*file);
    if (held.first > last) {
      ++backlog.appends;
      backlog.first_of_last_append = held.first;
    }
    last = std::max(last, held.last);
  }
  return backlog;
}

}  // namespace moulin::table
