#include "table/erase/erased_rows.h"

#include <duckdb.hpp>
#include <duckdb/planner/filter/constant_filter.hpp>
#include <roaring/roaring.hh>

#include "columnar/rows/value_filter.h"
#include "columnar/vectors.h"
#include "common/threads/parallel.h"
#include "table/erase/replay.h"
#include "table/lake/snapshot_archive.h"
#include "table/model/change_columns.h"
#include "table/read/erasures.h"
#include "table/resolve/scan_plan.h"

namespace moulin::table {
namespace {

using columnar::RowMask;
using columnar::ScanPart;

PositionsPtr PositionsIn(const PositionsByFile& by_file, const iceberg::DataFile& file) {
  const auto found = by_file.find(file.path);
  return found == by_file.end() ? nullptr : found->second;
}

void AddPositions(PositionsByFile& by_file, const iceberg::DataFile& file, const PositionsPtr& more) {
  if (more && !more->isEmpty()) by_file[file.path] = Union(PositionsIn(by_file, file), more);
}

PositionsPtr Minus(const PositionsPtr& all, const PositionsPtr& some) {
  return all && some ? std::make_shared<columnar::Positions>(*all - *some) : all;
}

/// The rows of base files that are dead in the first snapshot that lists them, and so in all later ones.
PositionsByFile DeadFromTheFirst(const Lake& lake, const Table& table, const std::vector<HeldFile>& files) {
  PositionsByFile dead;
  iceberg::SnapshotPtr snapshot;
  std::optional<DeleteIndex> deletes;
  for (const HeldFile& held : files) {
    if (!held.HasBaseRows() || held.is_fresh) continue;
    if (std::exchange(snapshot, held.first) != held.first) deletes.emplace(lake, table, snapshot);
    AddPositions(dead, *held.file, deletes->DeadRows(*held.file));
  }
  return dead;
}

PositionsByFile RemnantsOf(const Lake& lake, const Table& table, const std::vector<HeldFile>& files) {
  PositionsByFile remnants = DeadFromTheFirst(lake, table, files);
  for (const HeldFile& held : files) {
    if (held.store == Store::kBase || TransactionsIn(*held.file).first > table.TrimmedThrough(held.store)) continue;
    const duckdb::ConstantFilter is_trimmed(duckdb::ExpressionType::COMPARE_LESSTHANOREQUALTO,
                                            duckdb::Value::BIGINT(table.TrimmedThrough(held.store).value));
    AddPositions(
        remnants, *held.file,
        PositionsOf({SourceOf(lake, table, held)}, {{TransactionField()}, {{TransactionField().id, &is_trimmed}}}));
  }
  return remnants;
}

void KeepRowsWithoutNulls(duckdb::DataChunk& batch, size_t width, std::vector<uint32_t>& kept) {
  batch.Flatten();
  for (uint32_t row = 0; row < batch.size(); ++row) {
    const auto is_null = [&](const duckdb::Vector& column) { return duckdb::FlatVector::IsNull(column, row); };
    if (std::ranges::none_of(std::span(batch.data.data(), width), is_null)) kept.push_back(row);
  }
}

}  // namespace

/// Tests all rows that the table has or had.
class ErasedRows::Search {
 public:
  Search(ErasedRows& erased, catalog::Reader& snapshot, const RowTest& test)
      : erased_(erased), lake_(erased.lake_), table_(*erased.table_), snapshot_(snapshot), test_(test) {}

  /// Notes the positions of those that pass. Returns those of them that are no remnants.
  std::vector<ScanPart> Run() {
    std::set<std::string> older;
    for (const HeldFile& held : erased_.held_) {
      if (held.HasPositions()) continue;
      const PositionsPtr remnants = PositionsIn(erased_.remnants_, *held.file);
      if (remnants) Add(Nulls::kAreValues, held, RowMask::Only(remnants));
      if (held.store == Store::kChange && TestsTotals()) continue;
      const bool is_whole = HasWholeRows(held);
      Add(is_whole ? Nulls::kAreValues : Nulls::kAreUnknown, held, RowMask::Except(remnants));
      if (!is_whole && held.HasBaseRows()) older.insert(held.file->path);
    }
    if (!older.empty()) AddRowsThatGainedColumns(older);
    for (const auto& [nulls, files] : files_) TestFiles(files, nulls);
    if (!table_.definition.HasKey()) return std::move(passed_);
    ForEachReplay(lake_, snapshot_, erased_.table_, {test_.columns},
                  [&](const auto& rows, const columnar::Fields& had) {
                    TestRows(rows, HasColumns(had) ? Nulls::kAreValues : Nulls::kAreUnknown);
                  });
    if (table_.HasPendingChanges()) {
      columnar::Fields columns = table_.definition.KeyColumns();
      columnar::AddMissing(columns, test_.columns);
      TestRows(PlanScan(lake_, CurrentView(erased_.table_), {columns}).parts, Nulls::kAreValues);
    }
    return std::move(passed_);
  }

 private:
  using FileParts = std::vector<std::pair<HeldFile, ScanPart>>;

  bool HasColumns(const columnar::Fields& had) const {
    return std::ranges::all_of(test_.columns, [&](const iceberg::Field& column) {
      const iceberg::Field* then = iceberg::FindField(had, column.id);
      return then != nullptr && (!column.type.IsNested() || then->type == column.type);
    });
  }

  /// What a change gives for such a column is not a value of its row.
  bool TestsTotals() const {
    return std::ranges::any_of(test_.columns,
                               [&](const auto& one) { return table_.rules.aggregates.contains(one.id); });
  }

  /// Under a key, a change or a tombstone may have no more than that.
  bool HasWholeRows(const HeldFile& held) const {
    // The old image in the update that fills a new column would take its key with it.
    if (held.store == Store::kBinlog && table_.definition.HasKey())
      return std::ranges::all_of(table_.Base().schemas, [&](const auto& schema) { return HasColumns(schema.fields); });
    return (held.HasBaseRows() || held.store == Store::kBinlog) &&
           HasColumns(ColumnsAt(*table_.Metadata(held.store), *held.first));
  }

  void Add(Nulls nulls, const HeldFile& held, RowMask mask) {
    files_[nulls].emplace_back(held, ScanPart{SourceOf(lake_, table_, held), std::move(mask)});
  }

  /// A row that outlived the adding of a column has NULL in it from then on.
  void AddRowsThatGainedColumns(const std::set<std::string>& older) {
    const iceberg::TableMetadata& base = table_.Base();
    std::vector<iceberg::SnapshotPtr> snapshots;
    std::ranges::copy_if(base.snapshots, std::back_inserter(snapshots), [&](const iceberg::SnapshotPtr& snapshot) {
      return HasColumns(ColumnsAt(base, *snapshot)) ||
             (snapshot == base.CurrentSnapshot() && !table_.HasPendingChanges());
    });
    std::vector<HeldFile> files = HeldBaseFiles(lake_, snapshots);
    std::erase_if(files, [&](const HeldFile& held) { return !older.contains(held.file->path); });
    const PositionsByFile dead = DeadFromTheFirst(lake_, table_, files);
    for (const HeldFile& held : files) Add(Nulls::kAreValues, held, RowMask::Except(PositionsIn(dead, *held.file)));
  }

  /// The deletes that earlier erasures sent to streams stay.
  columnar::RowSourcePtr WithoutErasures(const HeldFile& held, columnar::RowSourcePtr source) const {
    if (held.store != Store::kBinlog) return source;
    const TxnRange range = TransactionsIn(*held.file);
    const std::set<TxnId> erasures = ErasuresOf(snapshot_, table_.record.id, TxnId(range.first.value - 1), range.last);
    return erasures.empty() ? source : WithoutTransactions(std::move(source), erasures);
  }

  void TestFiles(const FileParts& files, Nulls nulls) {
    std::vector<ScanPart> parts;
    for (const auto& [held, part] : files) parts.push_back({WithoutErasures(held, part.source), part.mask});
    const std::vector<PositionsPtr> passing = PassingRows(lake_.Engine(), parts, test_, nulls);
    for (size_t i = 0; i < files.size(); ++i) {
      const iceberg::DataFile& file = *files[i].first.file;
      AddPositions(erased_.positions_, file, passing[i]);
      const PositionsPtr retained = Minus(passing[i], PositionsIn(erased_.remnants_, file));
      if (retained && !retained->isEmpty()) passed_.push_back({parts[i].source, RowMask::Only(retained)});
    }
  }

  void TestRows(const std::vector<ScanPart>& parts, Nulls nulls) {
    const std::vector<PositionsPtr> passing = PassingRows(lake_.Engine(), parts, test_, nulls);
    for (size_t i = 0; i < parts.size(); ++i) {
      if (passing[i]) passed_.push_back({parts[i].source, RowMask::Only(passing[i])});
    }
  }

  ErasedRows& erased_;
  const Lake& lake_;
  const Table& table_;
  catalog::Reader& snapshot_;
  const RowTest& test_;
  std::map<Nulls, FileParts> files_;
  std::vector<ScanPart> passed_;
};

ErasedRows::ErasedRows(const Lake& lake, catalog::Reader& snapshot, const Table& table, const RowTest& test)
    : lake_(lake),
      table_(std::make_shared<const Table>(WithArchivedSnapshots(lake, table))),
      held_(HeldFiles(lake, *table_)),
      remnants_(RemnantsOf(lake, *table_, held_)) {
  std::vector<ScanPart> passed = Search(*this, snapshot, test).Run();
  if (table.definition.HasKey()) {
    // A row from before the table had its key may have none.
    const columnar::Fields key = table.definition.KeyColumns();
    for (ScanPart& part : passed) {
      part.source = FilteredSource(part.source, key, [width = key.size()](auto& batch, std::vector<uint32_t>& kept) {
        KeepRowsWithoutNulls(batch, width, kept);
      });
    }
    keys_.emplace(lake.Engine(), Collect(lake.Engine(), key, columnar::PiecesOf(std::move(passed), {key})));
    TakeRowsOfKeys();
  }
  CollectVersions(snapshot);
  if (versions_.Empty()) return;
  for (const ScanPart& part : PresentRows({}, true)) {
    if (const PositionsPtr rows = PositionsOf(part)) present_ += static_cast<int64_t>(rows->cardinality());
  }
}

void ErasedRows::TakeRowsOfKeys() {
  const columnar::RowBuffer& keys = keys_->Rows();
  if (keys.Empty()) return;
  const columnar::ValueFilters filters = FiltersFor(lake_.Engine(), keys, keys.Columns().size());
  const columnar::Projection projection{keys.Columns(), columnar::Borrowed(filters)};
  const columnar::FilePruner pruner(projection);
  std::vector<PositionsPtr> found(held_.size());
  ParallelFor(lake_.Engine().Threads(), held_.size(), [&](size_t i) {
    const HeldFile& held = held_[i];
    if (held.HasPositions() || !pruner.MayMatch(iceberg::PartitionSpec(), *held.file)) return;
    found[i] = PositionsOf({FilteredSource(SourceOf(lake_, *table_, held), keys.Columns(), keys_->Has())}, projection);
  });
  for (size_t i = 0; i < held_.size(); ++i) AddPositions(positions_, *held_[i].file, found[i]);
}

void ErasedRows::CollectVersions(catalog::Reader& snapshot) {
  columnar::Engine& engine = lake_.Engine();
  const columnar::Fields& columns = table_->definition.columns;
  std::vector<ScanPart> parts;
  for (const HeldFile& held : held_) {
    const PositionsPtr retained = Minus(PositionsIn(positions_, *held.file), PositionsIn(remnants_, *held.file));
    if (retained) parts.push_back({SourceOf(lake_, *table_, held), RowMask::Only(retained)});
  }
  versions_ = Collect(engine, columns, columnar::PiecesOf(std::move(parts), {columns}));
  if (!keys_ || keys_->Rows().Empty()) return;
  const columnar::Fields& key = keys_->Rows().Columns();
  const columnar::ValueFilters filters = FiltersFor(engine, keys_->Rows(), key.size());
  ForEachReplay(lake_, snapshot, table_, {columns, columnar::Borrowed(filters)}, [&](auto rows, const auto& /*had*/) {
    for (ScanPart& part : rows) part.source = FilteredSource(part.source, key, keys_->Has());
    versions_.Add(Collect(engine, columns, columnar::PiecesOf(std::move(rows), {columns})));
  });
}

void ErasedRows::AddAllRemnants() {
  for (const auto& [path, rows] : remnants_) positions_[path] = Union(positions_[path], rows);
}

int64_t ErasedRows::Stored() const {
  int64_t count = 0;
  for (const auto& [path, rows] : positions_) count += static_cast<int64_t>(rows->cardinality());
  return count;
}

std::vector<ScanPart> ErasedRows::PresentRows(const columnar::Fields& columns, bool erased) const {
  std::vector<ScanPart> parts;
  if (keys_) {
    columnar::Fields read = keys_->Rows().Columns();
    columnar::AddMissing(read, columns);
    parts = PlanScan(lake_, CurrentView(table_), {read}).parts;
    for (ScanPart& part : parts) part.source = FilteredSource(part.source, keys_->Rows().Columns(), keys_->Has(erased));
    return parts;
  }
  const iceberg::SnapshotPtr current = table_->Base().CurrentSnapshot();
  const DeleteIndex deletes(lake_, *table_, current);
  for (const FilePtr& file : LiveFiles(lake_, ManifestListOf(current))) {
    const PositionsPtr going = PositionsIn(positions_, *file);
    if (erased && !going) continue;
    const PositionsPtr dead = deletes.DeadRows(*file);
    parts.push_back({DataSource(lake_, table_->Base(), *file),
                     erased ? RowMask::Only(Minus(going, dead)) : RowMask::Except(Union(going, dead))});
  }
  return parts;
}

columnar::RowPieces ErasedRows::Others(const columnar::Fields& columns) const {
  return columnar::PiecesOf(PresentRows(columns, false), {columns});
}

columnar::RowBuffer ErasedRows::OwnValues(const columnar::Fields& columns) const {
  columnar::Engine& engine = lake_.Engine();
  const columnar::RowBuffer all =
      Collect(engine, columns, columnar::PiecesOf({{BufferSource(engine, versions_)}}, {columns}));
  return all.Empty() ? all : columnar::RowSet(engine, all).Except(engine, Others(columns));
}

}  // namespace moulin::table
