#include "table/resolve/row_changes.h"

#include <duckdb.hpp>
#include <roaring/roaring.hh>

#include "columnar/keys.h"
#include "columnar/rows/scatter.h"
#include "columnar/rows/value_filter.h"
#include "columnar/vectors.h"
#include "common/error.h"
#include "common/threads/parallel.h"
#include "table/lake/snapshot_archive.h"
#include "table/model/change_columns.h"
#include "table/resolve/bucket_groups.h"
#include "table/resolve/scan_plan.h"

namespace moulin::table {
namespace {

using columnar::RowBuffer;
using columnar::RowMask;
using iceberg::SnapshotPtr;

/// The live rows of a snapshot, by the paths of their files.
std::map<std::string, BaseFile> LiveRows(const Lake& lake, const Table& table, const SnapshotPtr& snapshot) {
  const Files files = LiveFiles(lake, ManifestListOf(snapshot));
  std::vector<PositionsPtr> dead = DeleteIndex(lake, table, snapshot).DeadRows(files);
  std::map<std::string, BaseFile> live;
  for (size_t i = 0; i < files.size(); ++i) live[files[i]->path] = {files[i], std::move(dead[i])};
  return live;
}

/// Adds the rows that are at a place of `some` and not of `others`. Returns how many.
int64_t AddRowsOnlyIn(const Lake& lake, const Table& table, const std::map<std::string, BaseFile>& some,
                      const std::map<std::string, BaseFile>& others, std::vector<columnar::ScanPart>& parts) {
  int64_t total = 0;
  for (const auto& [path, held] : some) {
    RowMask mask = RowMask::Except(held.dead);
    if (const auto other = others.find(path); other != others.end()) {
      const PositionsPtr& dead = other->second.dead;
      if (!dead || dead == held.dead) continue;
      mask = RowMask::Only(held.dead ? std::make_shared<columnar::Positions>(*dead - *held.dead) : dead);
    }
    const int64_t rows = mask.CountKept(0, held.file->record_count);
    if (rows > 0) parts.push_back({DataSource(lake, table.Base(), *held.file), mask});
    total += rows;
  }
  return total;
}

/// Compares snapshots by their files, on either side of each rewrite.
std::optional<RowChanges> ChangesWithoutKey(const Lake& lake, const Table& table, SnapshotId since) {
  // Each is the snapshot before some writes, and that after them.
  std::vector<std::pair<SnapshotPtr, SnapshotPtr>> stretches;
  std::optional<Table> whole;
  const auto find = [&](SnapshotId id) {
    const SnapshotPtr recent = table.Base().SnapshotById(id);
    if (!recent && !whole) whole = WithArchivedSnapshots(lake, table);
    return recent ? recent : whole->Base().SnapshotById(id);
  };
  for (SnapshotPtr at = table.Base().CurrentSnapshot(); RowsSnapshotOf(table.Base(), at) != since;) {
    const SnapshotPtr parent = at && at->parent_id ? find(*at->parent_id) : nullptr;
    if (!parent && (!at || at->parent_id || since != SnapshotId())) {
      // Another engine may have gone back to an earlier snapshot.
      const SnapshotPtr old = find(since);
      if (!old && since != SnapshotId()) return std::nullopt;
      stretches = {{old, table.Base().CurrentSnapshot()}};
      break;
    }
    if (!KeepsRows(*at)) {
      if (stretches.empty() || stretches.back().first != at) stretches.emplace_back(nullptr, at);
      stretches.back().first = parent;
    }
    at = parent;
  }
  RowChanges changes;
  for (const auto& [before, after] : stretches) {
    const auto old_rows = LiveRows(lake, table, before);
    const auto new_rows = LiveRows(lake, table, after);
    changes.rows += std::max(AddRowsOnlyIn(lake, table, old_rows, new_rows, changes.removed),
                             AddRowsOnlyIn(lake, table, new_rows, old_rows, changes.added));
  }
  return changes;
}

int64_t DistinctKeys(columnar::Engine& engine, RowBuffer keys) {
  constexpr int64_t kBytesForAKey = 80;
  const size_t width = keys.Columns().size();
  const size_t slices = 1 + ((keys.Bytes() + (keys.Rows() * kBytesForAKey)) / engine.WorkMemory());
  int64_t distinct = 0;
  for (const RowBuffer& slice : SplitByKey(engine, std::move(keys), width, slices)) {
    columnar::Keys some;
    slice.ForEach([&](duckdb::DataChunk& batch) { some.Append(batch, width); });
    distinct += static_cast<int64_t>(columnar::KeyIndex(some).Distinct());
  }
  return distinct;
}

/// Resolves the keys that were written after `old`, as a fold does for its binlog.
RowChanges ChangesOfKeys(const Lake& lake, const TableView& old, const columnar::Fields& columns, int64_t most_rows) {
  columnar::Engine& engine = lake.Engine();
  TableView view = old;
  view.through = view.table->record.last_txn;
  ResolveRequest request = RequestFor(view);
  const RowBuffer keys =
      Collect(engine, request.key,
              columnar::PiecesOf(PlanLogScan(lake, *view.table, Store::kChange, old.through, view.through, {}).parts,
                                 {request.key}));
  RowChanges changes{.rows = keys.Rows() > most_rows ? DistinctKeys(engine, keys) : keys.Rows()};
  if (changes.rows > most_rows) return changes;

  const columnar::ValueFilters filters = columnar::FiltersFor(engine, keys, request.key.size());
  request.key_filters = columnar::Borrowed(filters);
  request.columns = request.key;
  columnar::AddMissing(request.columns, columns);
  request.deltas = true;
  request.deltas_after = old.through;
  const std::vector<BucketGroup> groups = GroupByBucket(lake, view, lake.Now());
  const DeleteIndex deletes(lake, *view.table, view.base);
  std::vector<std::array<RowBuffer, 2>> sides(groups.size());
  ParallelFor(engine.Threads(), groups.size(), [&](size_t i) {
    if (!groups[i].HasChanges() || groups[i].through <= old.through) return;
    std::array<columnar::RowBufferWriter, 2> writers = {{{engine, request.columns}, {engine, request.columns}}};
    const auto values = columnar::NewBatch(request.columns);
    for (const RowBuffer& run : Resolve(engine, groups[i].Input(engine, deletes), request).deltas) {
      run.ForEach([&](duckdb::DataChunk& batch) {
        std::array<std::vector<uint32_t>, 2> rows;
        columnar::ForEachStored<duckdb::string_t>(
            batch.data[request.columns.size()], batch.size(), [&](size_t row, const auto& action) {
              rows[Removes(ActionNamed(columnar::View(action))) ? 0 : 1].push_back(row);
            });
        columnar::ReferenceLeading(batch, request.columns.size(), *values);
        for (size_t side = 0; side < 2; ++side) writers[side].Append(*values, rows[side]);
      });
    }
    sides[i] = {writers[0].Finish(), writers[1].Finish()};
  });
  for (const auto& [removed, added] : sides) {
    if (!removed.Empty()) changes.removed.push_back({columnar::BufferSource(engine, removed)});
    if (!added.Empty()) changes.added.push_back({columnar::BufferSource(engine, added)});
  }
  return changes;
}

std::optional<RowChanges> ChangesWithKey(const Lake& lake, catalog::Reader& snapshot, const TablePtr& table,
                                         TxnId since, const columnar::Fields& columns, int64_t most_rows) {
  const TableView now = CurrentView(table);
  TableView old = now;
  old.through = since;
  if (since < now.watermark) {
    try {
      old = ViewAtTransaction(lake, table, snapshot, since);
    } catch (const InputError&) {
      return std::nullopt;
    }
    if (old.HasPendingChanges() && old.rules != now.rules) return std::nullopt;
    old.columns = now.columns;
    old.rules = now.rules;
  }
  const auto transactions = snapshot.Transactions(table->record.id, since, now.through);
  const std::string rules = now.rules.Encode();
  const bool can_replay =
      std::ssize(transactions) == now.through.value - since.value && !PredatesKey(old) &&
      old.watermark >= table->TrimmedThrough(Store::kChange) &&
      std::ranges::none_of(transactions, [&](const auto& txn) { return txn.direct || txn.merge_rules != rules; });
  if (can_replay) return ChangesOfKeys(lake, old, columns, most_rows);
  RowChanges changes{.rows = std::max(EstimateRows(lake, old), EstimateRows(lake, now))};
  if (changes.rows > most_rows) return changes;
  changes.removed = PlanScan(lake, old, {columns}).parts;
  changes.added = PlanScan(lake, now, {columns}).parts;
  return changes;
}

}  // namespace

RowsVersion VersionOfRows(const Table& table) {
  const iceberg::TableMetadata& base = table.Base();
  return {table.record.last_txn,
          table.definition.HasKey() ? SnapshotId() : RowsSnapshotOf(base, base.CurrentSnapshot())};
}

std::optional<Millis> FirstChangeAfter(catalog::Reader& snapshot, const Table& table, const RowsVersion& version) {
  if (VersionOfRows(table) == version) return std::nullopt;
  const TxnId first = std::max(version.txn.Next(), table.record.oldest_txn);
  const auto found = snapshot.Transactions(table.record.id, TxnId(first.value - 1), first);
  const iceberg::TableMetadata& base = table.Base();
  Millis time = found.empty() ? base.last_updated : found.front().committed_at;
  for (SnapshotPtr at = table.definition.HasKey() ? nullptr : base.CurrentSnapshot();
       at && RowsSnapshotOf(base, at) != version.snapshot;
       at = at->parent_id ? base.SnapshotById(*at->parent_id) : nullptr) {
    if (!at->summary.contains(kWatermarkSummary)) time = std::min(time, at->timestamp);
  }
  return time;
}

std::optional<RowChanges> ChangesSince(const Lake& lake, catalog::Reader& snapshot, const TablePtr& table,
                                       const RowsVersion& version, const columnar::Fields& columns, int64_t most_rows) {
  if (VersionOfRows(*table) == version) return RowChanges();
  if (!table->definition.HasKey()) return ChangesWithoutKey(lake, *table, version.snapshot);
  if (version.snapshot != SnapshotId() || version.txn > table->record.last_txn) return std::nullopt;
  return ChangesWithKey(lake, snapshot, table, version.txn, columns, most_rows);
}

}  // namespace moulin::table
