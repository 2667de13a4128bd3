#include "table/commit/write.h"

#include <duckdb.hpp>
#include <roaring/roaring.hh>

#include "catalog/sql_name.h"
#include "columnar/rows/pruning.h"
#include "columnar/vectors.h"
#include "common/error.h"
#include "table/commit/add_key.h"
#include "table/commit/binlog.h"
#include "table/commit/fold.h"
#include "table/commit/small_commits.h"
#include "table/merge/sums.h"
#include "table/model/change_columns.h"
#include "table/model/merge_hint.h"
#include "table/read/inlined_rows.h"
#include "table/resolve/scan_plan.h"

namespace moulin::table {
namespace {

Millis TombstoneDoubt(const PendingCommit& commit) {
  const MergeRules& rules = commit.Current().rules;
  return rules.sequence.empty() ? 0 : commit.Doubt(rules.tombstone_ttl);
}

constexpr int64_t kMostRowsToInline = 256;
constexpr int64_t kMostBytesToInline = 32 << 10;
/// Of one table's transactions. A reader decodes them all.
constexpr int64_t kMostInlined = 2048;

/// The integer and decimal columns that are summed or counted.
columnar::Fields TotalsOf(const Table& table) {
  columnar::Fields totals;
  for (const auto& [id, function] : table.rules.aggregates) {
    const iceberg::Field& column = table.definition.Column(id);
    if ((function == "sum" || function == "count") && !column.type.IsFloating()) totals.push_back(column);
  }
  return totals;
}

/// The share of its column's range that a total may have reached, by the bounds of the table's files.
long double ShareOfRange(const PendingCommit& commit, const iceberg::Field& column) {
  const auto magnitude = [&](const iceberg::DataFile& file) {
    long double greatest = 0;
    for (const auto& range : columnar::ValuesIn(file, column).ranges) {
      for (const iceberg::Literal& bound : {range.lower, range.upper}) {
        if (iceberg::IsNull(bound)) return static_cast<long double>(GreatestValue(column.type));
        const auto* integer = std::get_if<int64_t>(&bound);
        const auto value = static_cast<long double>(integer != nullptr ? *integer : std::get<iceberg::Int128>(bound));
        greatest = std::max(greatest, std::abs(value));
      }
    }
    return greatest;
  };
  const Table& table = commit.Current();
  const Lake& lake = commit.GetLake();
  const int counted = table.rules.aggregates.at(column.id) == "count" ? 1 : 0;
  long double total = 0;
  for (const FilePtr& file : LiveFiles(lake, ManifestListOf(table.Base().CurrentSnapshot()))) {
    total = std::max(total, magnitude(*file));
  }
  for (const FilePtr& file : LogFiles(lake, table, Store::kChange, table.record.watermark, table.record.last_txn)) {
    total += (magnitude(*file) + counted) * file->record_count;
  }
  return total / static_cast<long double>(GreatestValue(column.type));
}

/// A total that overflows could be neither read nor folded, so the write that would cause it is refused. It looks at
/// the table only when the bounds say that a total is near its limit.
void CheckTotals(const PendingCommit& commit) {
  columnar::Fields at_risk = TotalsOf(commit.Current());
  std::erase_if(at_risk, [&](const iceberg::Field& column) { return ShareOfRange(commit, column) < 0.99L; });
  if (!at_risk.empty()) PlanScan(commit.GetLake(), CurrentView(std::make_shared<Table>(commit.Current())), {at_risk});
}

/// Inlined rows have no bounds. So each transaction may add only its part of a half of the range that the files leave.
bool LeavesRoomInTotals(const PendingCommit& commit, const columnar::Fields& columns, duckdb::DataChunk& rows) {
  return std::ranges::all_of(TotalsOf(commit.Current()), [&](const iceberg::Field& column) {
    auto added = static_cast<long double>(rows.size());
    const auto add = [&]<typename T>(size_t /*row*/, const T& value) {
      if constexpr (std::is_same_v<T, int64_t> || std::is_same_v<T, iceberg::Int128>) {
        added += std::abs(static_cast<long double>(value));
      }
    };
    columnar::ForEachValue(column.type, rows.data[columnar::IndexOf(columns, column.id)], rows.size(), add);
    return added * kMostInlined < 0.49L * static_cast<long double>(GreatestValue(column.type)) &&
           ShareOfRange(commit, column) < 0.5L;
  });
}

/// The NOT NULL columns that some update leaves unchanged.
columnar::Fields RequiredAndUnchanged(const Table& table, const Staged& staged) {
  columnar::Fields at_risk = table.definition.columns;
  std::erase_if(at_risk, [&](const auto& column) { return !column.required || table.definition.IsKey(column.id); });
  if (at_risk.empty()) return at_risk;
  std::set<FieldId> left;
  staged.rows.ForEach([&](duckdb::DataChunk& batch) {
    columnar::ForEachStored<duckdb::string_t>(batch.data.back(), batch.size(), [&](size_t /*row*/, const auto& hint) {
      left.merge(UnchangedColumns(columnar::View(hint)));
    });
  });
  std::erase_if(at_risk, [&](const iceberg::Field& column) { return !left.contains(column.id); });
  return at_risk;
}

/// Such an update needs a stored row, so its write looks at the table too.
void CheckUnchanged(const PendingCommit& commit, const Staged& staged) {
  const columnar::Fields at_risk = RequiredAndUnchanged(commit.Current(), staged);
  if (!at_risk.empty()) PlanScan(commit.GetLake(), CurrentView(std::make_shared<Table>(commit.Current())), {at_risk});
}

/// Whether more commits are likely to come before inlined rows would be moved. If not, inlining only adds a step.
bool IsBusy(const PendingCommit& commit, catalog::Reader& now) {
  constexpr int64_t kCommits = 8;
  const catalog::TableRecord& record = commit.Current().record;
  if (record.inlined > 0) return true;
  const TxnId before(record.last_txn.value - kCommits);
  const auto found = now.Transactions(record.id, before, before.Next());
  return !found.empty() &&
         std::abs(commit.Time() - found.front().committed_at) < kCommits * SmallCommits::kMoveInterval;
}

bool MayLeaveUnchanged(const iceberg::DataFile& file) {
  const std::string least = UnchangedHint({});
  return columnar::ValuesIn(file, HintField()).Meets({{{least, least + "~"}}, false});
}

bool IsLargeFirstLoad(const Table& table, const Staged& staged) {
  return staged.rows.Rows() > columnar::kRowGroupRows && !table.HasPendingChanges() &&
         SummaryNumber(table.Base().CurrentSnapshot(), "total-data-files") == 0;
}

void AppendChanges(PendingCommit& commit, const Staged& staged) {
  columnar::Engine& engine = commit.GetLake().Engine();
  const bool folds = commit.Current().HasBinlog() && IsLargeFirstLoad(commit.Current(), staged);
  const TxnId txn = commit.BeginTransaction();
  columnar::FileLayout layout = commit.Files().Layout(commit.Current(), Store::kChange);
  // Sorting now pays if a fold is near, as that can then copy whole row groups to the base store.
  layout.sorts_runs =
      (folds || commit.Current().settings.optimizing_enabled) && PartitionsAsBase(commit.Current(), layout.spec.id);
  columnar::FileWriter writer(engine, layout);
  writer.Add(Stamped(engine, staged, layout.columns, txn, commit.Time(), TombstoneDoubt(commit)));
  const FileChanges files{.added = writer.Finish()};
  commit.AddLogSnapshot(Store::kChange, files, txn);
  commit.EndTransaction(staged.operation, staged.rows.Rows(), false);
  CheckTotals(commit);
  if (std::ranges::any_of(files.added, MayLeaveUnchanged)) CheckUnchanged(commit, staged);
  if (folds) FoldFirstLoad(commit, staged);
}

void WriteWithoutKey(PendingCommit& commit, const Staged& staged) {
  const Lake& lake = commit.GetLake();
  const auto table = std::make_shared<const Table>(commit.Current());
  const TableView old = CurrentView(table);
  const TxnId txn = commit.BeginTransaction();
  const columnar::RowPieces live = columnar::PiecesOf(
      {{columnar::BufferSource(lake.Engine(), staged.rows), columnar::RowMask::Except(staged.not_live)}},
      {old.columns});

  PendingCommit::BaseSnapshot snapshot{.watermark = txn};
  columnar::FileWriter writer(lake.Engine(), commit.Files().Layout(*table, Store::kBase));
  writer.Add(live);
  snapshot.files.Add(writer.Finish());
  if (staged.overwrite) {
    snapshot.files.Remove(LiveFiles(lake, ManifestListOf(old.base)));
    snapshot.files.Remove(LiveFiles(lake, ManifestListOf(old.base), iceberg::ManifestContent::kDeletes));
  } else if (!staged.dead.empty()) {
    std::vector<std::pair<FilePtr, PositionsPtr>> dead;
    for (const FilePtr& file : LiveFiles(lake, ManifestListOf(old.base))) {
      if (const auto found = staged.dead.find(file->path); found != staged.dead.end()) {
        dead.emplace_back(file, found->second);
      }
    }
    snapshot.files.Add(commit.Files().WriteDeletes(*table, dead));
  }

  FileChanges binlog;
  if (table->HasBinlog()) {
    const columnar::Fields columns = WithChangeColumns(old.columns);
    columnar::RowBuffer deltas;
    if (staged.overwrite) {
      deltas = AsDeltas(lake, *table, RowsOf(lake, old, old.columns), NameOf(Action::kDelete), txn);
      deltas.Add(AsDeltas(lake, *table, live, NameOf(Action::kInsert), txn));
    } else {
      deltas = columnar::Collect(lake.Engine(), columns, Stamped(lake.Engine(), staged, columns, txn, commit.Time()));
    }
    binlog.Add(WriteBinlog(lake, commit.Files(), *table, deltas));
  }
  commit.AddBaseSnapshot(snapshot);
  if (!binlog.added.empty()) commit.AddLogSnapshot(Store::kBinlog, binlog, txn);
  commit.EndTransaction(staged.operation, staged.rows.Rows(), true);
}

void CheckNoNulls(const PendingCommit& commit, const iceberg::Field& column) {
  const Lake& lake = commit.GetLake();
  const columnar::RowPieces rows = RowsOf(lake, CurrentView(std::make_shared<Table>(commit.Current())), {column});
  for (size_t piece = 0; piece < rows.count; ++piece) {
    rows.read(piece, [&](duckdb::DataChunk& batch) {
      if (!duckdb::VectorOperations::HasNull(batch.data[0], batch.size())) return;
      throw InputError(
          "column '{}' of table {} would be NULL in some rows, so it cannot be NOT NULL; let it be NULL, "
          "UPDATE those rows, and then SET NOT NULL",
          column.name, commit.Current().Name());
    });
  }
}

}  // namespace

bool MayBeInlined(const Table& table, const Staged& staged) {
  return table.definition.HasKey() && !staged.overwrite && !staged.rows.Empty() &&
         staged.rows.Rows() <= kMostRowsToInline && staged.rows.Bytes() <= columnar::kBatchBytes;
}

bool InlineInCommit(PendingCommit& commit, catalog::Reader& now, const Staged& staged, bool has_company) {
  const Table& table = commit.Current();
  if (!MayBeInlined(table, staged) || table.record.inlined >= kMostInlined || !(has_company || IsBusy(commit, now)) ||
      !RequiredAndUnchanged(table, staged).empty()) {
    return false;
  }
  const TxnId txn = table.record.last_txn.Next();
  const columnar::Fields& columns = table.Metadata(Store::kChange)->CurrentSchema().fields;
  const auto rows = columnar::NewBatch(columns, staged.rows.Rows());
  const columnar::RowPieces pieces =
      Stamped(commit.GetLake().Engine(), staged, columns, txn, commit.Time(), TombstoneDoubt(commit));
  for (size_t i = 0; i < pieces.count; ++i) pieces.read(i, [&](duckdb::DataChunk& batch) { rows->Append(batch); });
  catalog::InlinedRecord record = EncodeInlined(txn, *rows);
  if (std::ssize(record.rows) > kMostBytesToInline || !LeavesRoomInTotals(commit, columns, *rows)) return false;
  commit.AddInlined(std::move(record), staged.operation, staged.rows.Rows());
  return true;
}

void WriteInCommit(PendingCommit& commit, const Staged& staged) {
  commit.MoveInlined();
  if (!commit.Current().definition.HasKey()) return WriteWithoutKey(commit, staged);
  return staged.overwrite ? OverwriteInCommit(commit, staged) : AppendChanges(commit, staged);
}

void AlterInCommit(PendingCommit& commit, const Definition& definition) {
  commit.MoveInlined();
  const Table old = commit.Current();
  const MergeRules rules = MergeRules::From(definition);
  // A sum is rounded to its column's type.
  const bool sums_differ = std::ranges::any_of(rules.aggregates, [&](const auto& entry) {
    const iceberg::Field* was = iceberg::FindField(old.definition.columns, entry.first);
    return was != nullptr && was->type != definition.Column(entry.first).type;
  });
  if (rules != old.rules || sums_differ || Settings::From(definition.properties).row_binlog != old.HasBinlog())
    FoldInCommit(commit);
  if (rules.sequence != old.rules.sequence) {
    PendingCommit::BaseSnapshot forget;
    forget.tombstones.Remove(LiveFiles(commit.GetLake(), TombstoneListOf(commit.Current().Base().CurrentSnapshot())));
    if (!forget.tombstones.removed.empty()) commit.AddBaseSnapshot(forget);
  }
  commit.Redefine(definition);
  if (definition.HasKey() && !old.definition.HasKey()) BucketRows(commit, old);
}

void CheckPartitionSourcesRemain(const Lake& lake, const Table& table, const Definition& definition) {
  const iceberg::TableMetadata& base = table.Base();
  const auto manifests = lake.ReadManifestList(ManifestListOf(base.CurrentSnapshot()));
  for (const iceberg::ManifestFile& manifest : *manifests) {
    if (manifest.added_files + manifest.existing_files == 0) continue;
    for (const iceberg::PartitionField& field : base.SpecById(manifest.spec_id).fields) {
      if (iceberg::FindField(definition.columns, field.source_id) != nullptr) continue;
      throw InputError(
          "cannot drop a column while some files are still partitioned by it, as {}; run OPTIMIZE {} FULL "
          "first",
          field.name, AsSql(table.record.name));
    }
  }
}

void SettleAlteration(PendingCommit& commit, const Definition& before) {
  CheckPartitionSourcesRemain(commit.GetLake(), commit.Current(), commit.Current().definition);
  bool stricter = false;
  for (const iceberg::Field& column : commit.Current().definition.columns) {
    const iceberg::Field* was = iceberg::FindField(before.columns, column.id);
    if (!column.required || (was != nullptr && was->required)) continue;
    CheckNoNulls(commit, column);
    stricter = true;
  }
  if (!stricter) return;
  // Other engines read the base store alone, and refuse a file that lacks a required column even if it has no live row.
  FoldInCommit(commit);
  const iceberg::SnapshotPtr base = commit.Current().Base().CurrentSnapshot();
  const DeleteIndex deletes(commit.GetLake(), commit.Current(), base);
  PendingCommit::BaseSnapshot tidied;
  for (const FilePtr& file : LiveFiles(commit.GetLake(), ManifestListOf(base))) {
    const PositionsPtr dead = deletes.DeadRows(*file);
    if (dead && std::cmp_equal(dead->cardinality(), file->record_count)) tidied.files.removed.insert(file->path);
  }
  if (!tidied.files.removed.empty()) commit.AddBaseSnapshot(tidied);
}

}  // namespace moulin::table
