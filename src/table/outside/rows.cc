#include "table/outside/rows.h"

#include <algorithm>

#include "catalog/sql_name.h"
#include "columnar/literals.h"
#include "columnar/rows/matching.h"
#include "common/error.h"
#include "storage/url.h"
#include "table/commit/binlog.h"
#include "table/commit/conflicts.h"
#include "table/commit/fold.h"
#include "table/commit/write.h"
#include "table/model/change_columns.h"
#include "table/outside/served.h"
#include "table/outside/superseded.h"
#include "table/read/retraction.h"
#include "table/resolve/key_merge.h"

namespace moulin::table {
namespace {

using columnar::RowBuffer;

/// What t$transactions calls a commit.
std::string OperationOf(const OutsideWrite& write) {
  if (write.operation == "append") return "INSERT";
  return write.operation == "delete" ? "DELETE" : "OVERWRITE";
}

columnar::RowPieces AsPieces(const Lake& lake, const RowBuffer& rows) {
  return columnar::PiecesOf({{columnar::BufferSource(lake.Engine(), rows)}}, {rows.Columns()});
}

RowBuffer OnlyColumns(const Lake& lake, const RowBuffer& rows, const columnar::Fields& columns) {
  return columnar::Collect(lake.Engine(), columns,
                           columnar::PiecesOf({{columnar::BufferSource(lake.Engine(), rows)}}, {columns}));
}

RowBuffer DeletedKeys(const Lake& lake, const Difference& difference, const columnar::Fields& columns) {
  std::vector<columnar::ScanPart> parts;
  parts.reserve(difference.deleted_keys.size());
  for (const FilePtr& file : difference.deleted_keys) parts.push_back({columnar::FileSource(lake.Engine(), *file)});
  return columnar::Collect(lake.Engine(), columns, columnar::PiecesOf(std::move(parts), {columns}));
}

void CheckTakesUpserts(const Table& table) {
  const auto column = table.rules.CannotUpsert();
  if (!column) return;
  throw InputError(
      "this commit upserts into {}, where column '{}' has the function {}, so a row's new version would be added to "
      "its "
      "old one; append the rows to {}{} instead, each with its {}",
      table.Name(), table.definition.Column(*column).name, table.rules.aggregates.at(*column), table.record.name.name,
      catalog::kChangeSuffix, ActionField().name);
}

void DiscardIncoming(PendingCommit& commit, Store store, const Files& files) {
  const std::string incoming = IncomingFolder(*commit.Current().Metadata(store));
  for (const FilePtr& file : files) {
    if (storage::IsInFolder(file->path, incoming)) commit.Discard(file->path);
  }
}

/// Rows appended to the change store are written again, under a transaction id of ours.
class AppendedChanges final : public OutsideRows {
 public:
  AppendedChanges(const Lake& lake, const Table& table, OutsideWrite write) : write_(std::move(write)) {
    const Difference& difference = write_.difference;
    if (!difference.removed.empty() || !std::ranges::all_of(difference.added, IsData)) {
      throw InputError("the change store of {} only takes appends; to delete a key, append a row whose {} is DELETE",
                       table.Name(), ActionField().name);
    }
    const RowBuffer rows = RowsChangedBy(lake, difference, WithChangeColumns(table.definition.columns)).added;
    staged_ = {.rows = OrderedChanges(lake.Engine(), table, rows), .operation = "INSERT"};
    CheckRows(table, staged_.rows);
    staged_.rows = WithRetractions(lake.Engine(), table, staged_.rows);
  }

  void AddTo(PendingCommit& commit, catalog::Reader& /*now*/) const override {
    DiscardIncoming(commit, Store::kChange, write_.difference.added);
    if (!staged_.Empty()) return WriteInCommit(commit, staged_);
    commit.AddLogSnapshot(Store::kChange, {}, commit.Current().record.last_txn);
  }

  RowEffects Effects(const Lake& lake) const override {
    RowEffects effects;
    OnlyColumns(lake, staged_.rows, {ActionField()}).ForEach([&](duckdb::DataChunk& batch) {
      columnar::ForEachLiteral(ActionField().type, batch.data[0], batch.size(),
                               [&](size_t /*row*/, const iceberg::Literal& name) {
                                 const bool removes = Removes(ActionNamed(std::get<std::string>(name)));
                                 (removes ? effects.deletes : effects.inserts) = true;
                               });
    });
    return effects;
  }

 private:
  OutsideWrite write_;
  Staged staged_;
};

/// A write to the base store of a table with a key becomes changes by key, which are folded in the same commit. So
/// whatever its files hold, each key keeps one row, in the right bucket, and the binlog is exact. Appended rows,
/// upserts and deletes by key go through the merge rules, and rows that the writer chose to replace do not.
class KeyedRows final : public OutsideRows {
 public:
  KeyedRows(const Lake& lake, const Table& table, OutsideWrite write)
      : write_(std::move(write)),
        key_(table.definition.KeyColumns()),
        staged_{.rows = RowBuffer(WithStagingColumns(table.definition.columns)), .operation = OperationOf(write_)} {
    const Difference& difference = write_.difference;
    if (write_.operation == "replace" && !(difference.added.empty() && difference.removed.empty())) {
      throw InputError("Moulin rewrites the files of a table with a key itself; run OPTIMIZE {} FULL there",
                       AsSql(table.record.name));
    }
    const columnar::Fields& columns = table.definition.columns;
    const ChangedRows rows = RowsChangedBy(lake, difference, columns);
    const RowBuffer deleted_keys = DeletedKeys(lake, difference, columns);
    const RowBuffer earlier = Replaces() ? RowBuffer() : EarlierRows(lake, table, rows.added, deleted_keys);
    if (!earlier.Empty() || (!deleted_keys.Empty() && !rows.added.Empty())) CheckTakesUpserts(table);
    read_first_ = !rows.removed.Empty();
    if (read_first_ && rows.added.Empty() && table.rules.ignore_delete) {
      throw InputError("table {} has ignore-delete set; to delete from it, first set that to false", table.Name());
    }
    // UPDATE_BEFORE is a delete unless its key's next row is an UPDATE_AFTER, so no pairs need finding here.
    const Action removal = rows.added.Empty() ? Action::kDelete : Action::kUpdateBefore;
    Stage(lake, rows.removed, removal, std::string(kExactHint));
    Stage(lake, deleted_keys, removal, {});
    const Action addition = staged_.Empty() ? Action::kInsert : Action::kUpdateAfter;
    Stage(lake, earlier, addition, {});
    Stage(lake, rows.added, addition, Replaces() ? std::string(kReplacementHint) : iceberg::Literal());
    CheckRows(table, staged_.rows);
    staged_.rows = WithRetractions(lake.Engine(), table, staged_.rows);
  }

  void AddTo(PendingCommit& commit, catalog::Reader& now) const override {
    DiscardIncoming(commit, Store::kBase, write_.difference.added);
    if (staged_.Empty()) return commit.AddBaseSnapshot({});
    if (read_first_) {
      Table read = commit.Current();
      read.record.last_txn = WatermarkOf(write_.seen);
      CheckNoLaterWrites(commit.GetLake(), now, read, commit.Current(), staged_);
    }
    WriteInCommit(commit, staged_);
    FoldInCommit(commit);
  }

  RowEffects Effects(const Lake& lake) const override {
    const auto match = [&](RowBuffer ended, RowBuffer begun) {
      return columnar::MatchRows(lake.Engine(), std::move(ended), std::move(begun), key_.size());
    };
    const ChangedRows rows = RowsChangedBy(lake, write_.difference, write_.difference.store->CurrentSchema().fields);
    const auto replaced = match(OnlyColumns(lake, rows.removed, key_), OnlyColumns(lake, rows.added, key_));
    const auto upserted = match(DeletedKeys(lake, write_.difference, key_), replaced.right_only);
    return {.inserts = !replaced.right_only.Empty(),
            .updates = replaced.left_only.Rows() < rows.removed.Rows(),
            .deletes = !replaced.left_only.Empty() || !upserted.left_only.Empty()};
  }

 private:
  /// Whether the writer put rows in the place of others that it chose, as UPDATE and INSERT OVERWRITE do.
  bool Replaces() const {
    const Difference& difference = write_.difference;
    if (!difference.dead.empty()) return true;
    return write_.operation == "overwrite" && difference.deleted_keys.empty() &&
           (write_.several_snapshots || std::ranges::all_of(difference.added, IsData));
  }

  /// The rows that the writer itself dropped for later ones, where they can still count.
  RowBuffer EarlierRows(const Lake& lake, const Table& table, const RowBuffer& added,
                        const RowBuffer& deleted_keys) const {
    if (table.rules == MergeRules()) return {};
    RowBuffer unborn = ReadRows(lake, *write_.difference.store, write_.difference.Unborn(), table.definition.columns);
    if (table.rules.ignore_delete) return unborn;
    return Superseded(lake.Engine(), table.definition, std::move(unborn), added, deleted_keys);
  }

  void Stage(const Lake& lake, const RowBuffer& rows, Action action, const iceberg::Literal& hint) {
    if (rows.Empty()) return;
    staged_.rows.Add(columnar::Collect(
        lake.Engine(), staged_.rows.Columns(),
        WithConstants(AsPieces(lake, rows), {{ActionField(), std::string(NameOf(action))}, {HintField(), hint}})));
  }

  OutsideWrite write_;
  columnar::Fields key_;
  Staged staged_;
  /// Rows removed by position were chosen by reading them. Appends and deletes by key are blind.
  bool read_first_ = false;
};

/// A table without a key takes the writer's files as they are, but for equality deletes.
class AdoptedFiles final : public OutsideRows {
 public:
  AdoptedFiles(const Lake& lake, const Table& table, OutsideWrite write) : write_(std::move(write)) {
    const Difference& difference = write_.difference;
    std::vector<std::string> urls;
    for (const FilePtr& file : difference.added) {
      // Opening it checks its row count and its field ids.
      DataSource(lake, *difference.store, *file)->Open(0, {}, {});
      urls.push_back(file->path);
    }
    lake.Files().Sync(urls);
    const int64_t born = CountRows(difference.born);
    const int64_t dead = CountRows(difference.dead);
    if (write_.operation == "replace" && born != dead) {
      throw InputError("a snapshot that only replaces files removes {} rows of {} and adds {}", dead, table.Name(),
                       born);
    }
    if (write_.operation != "replace") changed_rows_ = born + dead;
    if (changed_rows_ > 0 && table.HasBinlog()) rows_ = RowsChangedBy(lake, difference, table.definition.columns);
  }

  void AddTo(PendingCommit& commit, catalog::Reader& now) const override {
    const Lake& lake = commit.GetLake();
    const Table table = commit.Current();
    Staged removal;
    for (const auto& [file, positions] : write_.difference.dead) removal.dead[file->path] = positions;
    CheckNoLaterWrites(lake, now, table, table, removal);
    PendingCommit::BaseSnapshot snapshot{.files = ChangesOfFiles(commit)};
    if (changed_rows_ == 0) return commit.AddBaseSnapshot(snapshot);

    const TxnId txn = commit.BeginTransaction();
    snapshot.watermark = txn;
    commit.AddBaseSnapshot(snapshot);
    if (!rows_.removed.Empty() || !rows_.added.Empty()) {
      RowBuffer deltas = AsDeltas(lake, table, AsPieces(lake, rows_.removed), NameOf(Action::kDelete), txn);
      deltas.Add(AsDeltas(lake, table, AsPieces(lake, rows_.added), NameOf(Action::kInsert), txn));
      commit.AddLogSnapshot(Store::kBinlog, {.added = WriteBinlog(lake, commit.Files(), table, deltas)}, txn);
    }
    commit.EndTransaction(OperationOf(write_), changed_rows_, true);
  }

  RowEffects Effects(const Lake& lake) const override {
    const Difference& difference = write_.difference;
    int64_t ended = CountRows(difference.dead);
    int64_t begun = CountRows(difference.born);
    if (difference.RemovesDataFiles()) {
      const ChangedRows rows = RowsChangedBy(lake, difference, difference.store->CurrentSchema().fields);
      ended = rows.removed.Rows();
      begun = rows.added.Rows();
    }
    // A delete file that ends no row of its snapshot can still name files that have been added since.
    const bool adds_deletes = !std::ranges::all_of(difference.added, IsData);
    return {.inserts = begun > ended,
            .updates = begun > 0 && ended > 0,
            .deletes = ended > begun || (ended == 0 && adds_deletes),
            .rewrites = ended == 0 && !difference.removed.empty()};
  }

 private:
  FileChanges ChangesOfFiles(PendingCommit& commit) const {
    const Difference& difference = write_.difference;
    FileChanges changes;
    const std::string list = ManifestListOf(commit.Current().Base().CurrentSnapshot());
    FileChanges wanted;
    wanted.Remove(difference.removed);
    // A file without live rows may have gone meanwhile.
    for (const auto content : {iceberg::ManifestContent::kData, iceberg::ManifestContent::kDeletes}) {
      for (const FilePtr& file : wanted.removed.empty() ? Files() : LiveFiles(commit.GetLake(), list, content)) {
        if (wanted.removed.contains(file->path)) changes.removed.insert(file->path);
      }
    }
    for (const FilePtr& file : difference.added) {
      if (file->content == iceberg::FileContent::kEqualityDeletes) {
        commit.Discard(file->path);
      } else {
        changes.added.push_back(*file);
      }
    }
    if (difference.HasEqualityDeletes())
      changes.Add(commit.Files().WriteDeletes(commit.Current(), difference.DeadInKept()));
    return changes;
  }

  OutsideWrite write_;
  int64_t changed_rows_ = 0;
  /// Only for the binlog.
  ChangedRows rows_;
};

}  // namespace

std::unique_ptr<OutsideRows> ReadOutsideRows(const Lake& lake, const Table& table, OutsideWrite write) {
  if (write.store == Store::kChange) return std::make_unique<AppendedChanges>(lake, table, std::move(write));
  if (table.definition.HasKey()) return std::make_unique<KeyedRows>(lake, table, std::move(write));
  return std::make_unique<AdoptedFiles>(lake, table, std::move(write));
}

}  // namespace moulin::table
