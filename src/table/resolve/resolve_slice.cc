#include "table/resolve/resolve_slice.h"

#include <duckdb.hpp>
#include <numeric>
#include <ranges>
#include <roaring/roaring.hh>

#include "columnar/rows/pruning.h"
#include "columnar/vectors.h"
#include "common/error.h"
#include "common/text/text.h"
#include "table/model/merge_hint.h"
#include "table/resolve/base_probe.h"
#include "table/resolve/key_merge.h"

namespace moulin::table {
namespace {

using columnar::FlatData;
using columnar::kBatchRows;
using columnar::RowBuffer;
using Match = columnar::KeyIndex::Match;

PositionsPtr ToPositions(const std::vector<uint32_t>& positions) {
  if (positions.empty()) return nullptr;
  const auto bitmap = std::make_shared<columnar::Positions>(positions.size(), positions.data());
  bitmap->runOptimize();
  return bitmap;
}

PositionsPtr PositionsOf(const std::vector<Match>& hits) {
  std::vector<uint32_t> positions(hits.size());
  std::ranges::transform(hits, positions.begin(), &Match::row);
  return ToPositions(positions);
}

/// Those of one change keep their order.
std::vector<Delta> InOrderOfChanges(const std::vector<Delta>& deltas, size_t changes) {
  std::vector<uint32_t> starts(changes);
  for (const Delta& delta : deltas) ++starts[delta.change];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
  std::vector<Delta> ordered(deltas.size());
  for (const Delta& delta : deltas) ordered[starts[delta.change]++] = delta;
  return ordered;
}

class Slice {
 public:
  Slice(columnar::Engine& engine, const ResolveInput& input, const ResolveRequest& request, const ResolvePlan& plan,
        std::vector<RowBuffer> hit_rows)
      : engine_(engine),
        input_(input),
        request_(request),
        plan_(plan),
        hit_rows_(std::move(hit_rows)),
        keys_(request, !input.base.empty() && !plan.needs_values) {}

  SliceResult Resolve(RowBuffer changes) {
    ReadChanges(changes);
    const columnar::KeyIndex& index = keys_.Index();
    ChainChanges(index);
    FindBaseRows(index);
    LoadCells(std::move(changes), FindTombstones(index));
    Merge();
    return std::move(result_);
  }

 private:
  /// Where a change row came from.
  struct Origin {
    uint32_t source;
    uint32_t position;
  };

  void ReadChanges(const RowBuffer& changes) {
    changes_.reserve(changes.Rows());
    changes.ForEach([&](duckdb::DataChunk& batch) {
      keys_.Append(batch);
      const auto* flags = FlatData<int32_t>(batch.data[plan_.flags]);
      const auto longs = [&](size_t column) { return FlatData<int64_t>(batch.data[column]); };
      const int64_t* txns = longs(plan_.txn);
      const int64_t* positions = longs(plan_.position);
      const int64_t* times = request_.rules.sequence.empty() ? nullptr : longs(plan_.commit_time);
      for (size_t row = 0; row < batch.size(); ++row) {
        changes_.push_back({.action = static_cast<Action>(flags[row] % kExactFlag),
                            .exact = (flags[row] & kExactFlag) != 0,
                            .retracts = (flags[row] & kRetractFlag) != 0,
                            .replacement = (flags[row] & kReplacementFlag) != 0,
                            .txn = TxnId(txns[row]),
                            .commit_time = times != nullptr ? times[row] : 0});
        if (plan_.materialize) continue;
        origins_.push_back({static_cast<uint32_t>(flags[row] / kSourceFlag), static_cast<uint32_t>(positions[row])});
      }
      if (request_.deltas) offsets_.insert(offsets_.end(), longs(plan_.offset), longs(plan_.offset) + batch.size());
      if (plan_.has_unchanged) ReadHints(batch);
    });
  }

  void ReadHints(duckdb::DataChunk& batch) {
    const size_t first = unchanged_.size();
    unchanged_.resize(first + batch.size());
    columnar::ForEachStored<duckdb::string_t>(batch.data.back(), batch.size(), [&](size_t row, const auto& text) {
      auto hint = hints_.find(columnar::View(text));
      if (hint == hints_.end()) {
        hint = hints_.emplace(columnar::View(text), std::vector<size_t>()).first;
        for (const FieldId id : UnchangedColumns(hint->first)) {
          const size_t column = columnar::IndexOf(plan_.values, id);
          if (column < plan_.values.size()) hint->second.push_back(column);
        }
      }
      unchanged_[first + row] = hint->second;
    });
  }

  /// A change that left a column unchanged may have found no row to take it from.
  void CheckWhole(const MergedRow& row, uint32_t first_change) const {
    for (uint32_t change = first_change; change != kNoRow; change = changes_[change].next) {
      for (const size_t column : unchanged_[change]) {
        if (!plan_.values[column].required || !cells_->IsNull(column, row.cells[column])) continue;
        std::vector<std::string> key;
        key.reserve(request_.key.size());
        for (size_t i = 0; i < request_.key.size(); ++i) {
          key.push_back(columnar::ToValue(request_.key[i].type, cells_->Value(i, change)).ToString());
        }
        throw InputError(
            "an update leaves '{}' unchanged for the key ({}), which has no stored value to keep, and the column is "
            "NOT NULL; load the source's snapshot first, or let the column be NULL",
            plan_.values[column].name, OnOneLine(Join(key, ", ")));
      }
    }
  }

  void ChainChanges(const columnar::KeyIndex& index) {
    first_change_.assign(index.Distinct(), kNoRow);
    for (size_t row = changes_.size(); row-- > 0;) {
      changes_[row].next = std::exchange(first_change_[index.NumberOf(row)], row);
    }
  }

  // The rows that are hit get the cells after the changes', in the order of their files and positions.
  void FindBaseRows(const columnar::KeyIndex& index) {
    stored_.assign(index.Distinct(), kNoRow);
    cell_count_ = changes_.size();
    hits_.resize(input_.base.size());
    if (!plan_.needs_values) hits_ = keys_.FindIn(engine_, input_.base);
    for (size_t i = 0; i < hit_rows_.size(); ++i) {
      hit_rows_[i].ForEach([&](duckdb::DataChunk& batch) { ProbeBatch(batch, request_.key.size(), index, hits_[i]); });
    }
    for (const Match& hit : hits_ | std::views::join) stored_[hit.number] = cell_count_++;
  }

  RowBuffer FindTombstones(const columnar::KeyIndex& index) {
    if (input_.tombstones.empty()) return {};
    tombstones_.resize(index.Distinct());
    columnar::Projection projection{plan_.values, request_.key_filters};
    projection.columns.push_back(ExpiryField());
    columnar::RowBufferWriter found(engine_, projection.columns);
    for (const FilePtr& file : input_.tombstones) {
      columnar::FileSource(engine_, *file)->ReadAll(projection, {}, [&](duckdb::DataChunk& batch) {
        columnar::Keys keys;
        keys.Append(batch, request_.key.size());
        batch.data.back().Flatten(batch.size());
        std::vector<uint32_t> rows;
        for (const Match& match : index.Find(keys)) {
          tombstones_[match.number] = {cell_count_++, FlatData<int64_t>(batch.data.back())[match.row]};
          rows.push_back(match.row);
        }
        found.Append(batch, rows);
      });
    }
    return found.Finish();
  }

  void LoadCells(RowBuffer changes, const RowBuffer& tombstones) {
    cells_.emplace(plan_.values, plan_.needs_values ? cell_count_ : 0);
    if (!plan_.needs_values) return;
    const auto append = [&](duckdb::DataChunk& batch) { cells_->Append(batch); };
    const auto take = [&](RowBuffer& rows) {
      while (!rows.Empty()) rows.TakeFront(INT64_MAX, engine_.WorkMemory() / 8).ForEach(append);
    };
    int64_t bytes = changes.Bytes();
    take(changes);
    for (RowBuffer& rows : hit_rows_) {
      bytes += rows.Bytes();
      take(rows);
    }
    batch_rows_ = columnar::RowsInABatch(cell_count_, bytes);
    tombstones.ForEach(append);
  }

  void Merge() {
    KeyMerger merger(request_.rules, plan_.values, *cells_, changes_, unchanged_);
    CellRows rows(plan_.values.size());
    std::vector<bool> picked(changes_.size());
    std::vector<bool> stays(first_change_.size());
    std::vector<Tombstone> new_tombstones;
    for (size_t key = 0; key < first_change_.size(); ++key) {
      Tombstone tombstone = tombstones_.empty() ? Tombstone() : tombstones_[key];
      const CellId stored = stored_[key];
      const MergedRow& row = merger.Apply(first_change_[key], request_.overwrite ? kNoRow : stored, tombstone,
                                          request_.deltas && !request_.overwrite);
      if (request_.deltas && request_.overwrite) merger.RecordDifference(stored, first_change_[key]);
      if (tombstone.change != kNoRow) new_tombstones.push_back(tombstone);
      if (!row.exists) continue;
      if (plan_.has_unchanged) CheckWhole(row, first_change_[key]);
      if (std::ranges::all_of(row.cells, [&](CellId cell) { return cell == stored; })) {
        stays[key] = true;
      } else if (plan_.materialize) {
        rows.Add(row.cells);
      } else {
        picked[row.cells.front()] = true;
      }
    }
    for (std::vector<Match>& hits : hits_) {
      std::erase_if(hits, [&](const Match& hit) { return stays[hit.number]; });
      result_.dead.push_back(PositionsOf(hits));
    }
    EmitPicked(picked);
    result_.rows = Emit(request_.columns, rows.Size(), [&](size_t row, size_t column) { return rows.At(row, column); });
    if (request_.deltas) EmitDeltas(merger);
    EmitTombstones(merger, new_tombstones);
  }

  void EmitPicked(const std::vector<bool>& picked) {
    std::vector<std::vector<uint32_t>> positions(input_.changes.size());
    for (size_t row = 0; row < origins_.size(); ++row) {
      if (picked[row]) positions[origins_[row].source].push_back(origins_[row].position);
    }
    std::ranges::transform(positions, std::back_inserter(result_.picked), ToPositions);
  }

  using FillRest = std::function<void(size_t first_row, duckdb::DataChunk& batch)>;

  /// Gathers those of `columns` that are among the values from the cells that `cell_of(row, value column)` names.
  template <typename CellOf>
  RowBuffer Emit(const columnar::Fields& columns, size_t count, const CellOf& cell_of,
                 const FillRest& fill_rest = nullptr) const {
    columnar::RowBufferWriter out(engine_, columns);
    std::vector<CellId> cells;
    for (size_t first = 0; first < count; first += batch_rows_) {
      cells.resize(std::min(batch_rows_, count - first));
      auto batch = columnar::NewBatch(columns, cells.size());
      batch->SetCardinality(cells.size());
      for (size_t i = 0; i < columns.size(); ++i) {
        const size_t column = columnar::IndexOf(plan_.values, columns[i].id);
        if (column == plan_.values.size()) continue;
        for (size_t row = 0; row < cells.size(); ++row) cells[row] = cell_of(first + row, column);
        cells_->Gather(column, cells, batch->data[i]);
      }
      if (fill_rest) fill_rest(first, *batch);
      out.Adopt(std::move(batch));
    }
    return out.Finish();
  }

  void EmitDeltas(KeyMerger& merger) {
    std::vector<Delta>& deltas = merger.Deltas();
    std::erase_if(deltas, [&](const Delta& delta) { return changes_[delta.change].txn <= request_.deltas_after; });
    const auto place = [&](const Delta& delta) {
      return std::pair(changes_[delta.change].txn.value,
                       (2 * offsets_[delta.change]) + (delta.action == Action::kUpdateAfter ? 1 : 0));
    };
    // Changes are in this order already, unless their commit sorted them by key.
    deltas = InOrderOfChanges(deltas, changes_.size());
    if (!std::ranges::is_sorted(deltas, {}, place)) std::ranges::sort(deltas, {}, place);
    const size_t action = request_.columns.size();
    result_.deltas = Emit(
        WithChangeColumns(request_.columns), deltas.size(),
        [&](size_t row, size_t column) { return merger.DeltaRows().At(deltas[row].row, column); },
        [&](size_t first, duckdb::DataChunk& batch) {
          for (size_t row = 0; row < batch.size(); ++row) {
            const Delta& delta = deltas[first + row];
            FlatData<duckdb::string_t>(batch.data[action])[row] = columnar::Unowned(NameOf(delta.action));
            std::tie(FlatData<int64_t>(batch.data[action + 1])[row], FlatData<int64_t>(batch.data[action + 2])[row]) =
                place(delta);
          }
        });
  }

  void EmitTombstones(const KeyMerger& merger, const std::vector<Tombstone>& tombstones) {
    result_.tombstones = Emit(
        TombstoneColumns(request_), tombstones.size(),
        [&](size_t row, size_t column) {
          return column < request_.key.size() ? tombstones[row].change : merger.SequenceOf(tombstones[row], column);
        },
        [&](size_t first, duckdb::DataChunk& batch) {
          for (size_t row = 0; row < batch.size(); ++row) {
            FlatData<int64_t>(batch.data.back())[row] = tombstones[first + row].expiry;
          }
        });
  }

  columnar::Engine& engine_;
  const ResolveInput& input_;
  const ResolveRequest& request_;
  const ResolvePlan& plan_;
  std::vector<RowBuffer> hit_rows_;

  // By change row.
  ChangedKeys keys_;
  std::vector<Change> changes_;
  std::vector<Origin> origins_;
  std::vector<int64_t> offsets_;
  std::vector<std::span<const size_t>> unchanged_;
  // By distinct key.
  std::vector<uint32_t> first_change_;
  std::vector<CellId> stored_;
  std::vector<Tombstone> tombstones_;

  /// The places among the values that each hint leaves unchanged.
  std::map<std::string, std::vector<size_t>, std::less<>> hints_;
  std::vector<std::vector<Match>> hits_;
  CellId cell_count_ = 0;
  size_t batch_rows_ = kBatchRows;
  std::optional<Cells> cells_;
  SliceResult result_;
};

}  // namespace

ResolvePlan::ResolvePlan(const ResolveRequest& request, bool with_unchanged)
    : has_unchanged(with_unchanged), values(request.key) {
  const auto add = [&](FieldId id) {
    columnar::AddMissing(values, {request.all_columns.at(columnar::IndexOf(request.all_columns, id))});
  };
  for (const FieldId id : request.rules.sequence) add(id);
  for (const auto& [order, members] : request.rules.groups) add(order);
  materialize = has_unchanged || !NewMergeFunction(request.rules, values)->PicksWholeRows();
  needs_values = materialize || request.deltas || !request.rules.sequence.empty();
  if (materialize || request.deltas) columnar::AddMissing(values, request.columns);

  layout = values;
  const auto append = [&](const iceberg::Field& field) {
    layout.push_back(field);
    return layout.size() - 1;
  };
  flags = append({.id = ActionField().id, .type = {iceberg::TypeId::kInt}});
  position = append(columnar::PositionField());
  txn = append(TransactionField());
  if (request.deltas) offset = append(OffsetField());
  if (!request.rules.sequence.empty()) commit_time = append(CommitTimeField());
  if (has_unchanged) append(HintField());
}

std::vector<PositionsPtr> HitPositions(columnar::Engine& engine, const ResolveInput& input,
                                       const ResolveRequest& request, const RowBuffer& changes) {
  ChangedKeys keys(request, true);
  changes.ForEach([&](duckdb::DataChunk& batch) { keys.Append(batch); });
  keys.Index();
  std::vector<PositionsPtr> positions;
  std::ranges::transform(keys.FindIn(engine, input.base), std::back_inserter(positions), PositionsOf);
  return positions;
}

SliceResult ResolveSlice(columnar::Engine& engine, const ResolveInput& input, const ResolveRequest& request,
                         const ResolvePlan& plan, SliceRows rows) {
  return Slice(engine, input, request, plan, std::move(rows.hits)).Resolve(std::move(rows.changes));
}

}  // namespace moulin::table
