#include "table/resolve/resolve.h"

#include <atomic>
#include <duckdb.hpp>
#include <mutex>
#include <roaring/roaring.hh>

#include "columnar/rows/scatter.h"
#include "columnar/vectors.h"
#include "common/threads/parallel.h"
#include "table/merge/cells.h"
#include "table/model/change_columns.h"
#include "table/read/retraction.h"
#include "table/resolve/key_merge.h"
#include "table/resolve/resolve_slice.h"

namespace moulin::table {
namespace {

using columnar::RowBuffer;

/// Nothing if a change leaves columns unchanged, and the plan is not for that.
std::optional<RowBuffer> ReadChanges(columnar::Engine& engine, const ResolveInput& input, const ResolveRequest& request,
                                     const ResolvePlan& plan) {
  columnar::Projection projection{plan.layout, request.key_filters};
  projection.columns[plan.flags] = ActionField();
  if (!plan.has_unchanged) projection.columns.push_back(HintField());
  std::atomic<bool> needs_other_plan = false;
  const auto read_source = [&](size_t source, const columnar::RowSink& sink) {
    if (needs_other_plan) return;
    const auto laid_out = columnar::NewBatch(plan.layout);
    auto* flags = columnar::FlatData<int32_t>(laid_out->data[plan.flags]);
    input.changes[source]->ReadAll(projection, {}, [&](duckdb::DataChunk& batch) {
      for (size_t i = 0; i < plan.layout.size(); ++i) {
        if (i != plan.flags) laid_out->data[i].Reference(batch.data[i]);
      }
      laid_out->SetCardinality(batch);
      std::fill_n(flags, batch.size(), static_cast<int32_t>(source) * kSourceFlag);
      columnar::ForEachStored<duckdb::string_t>(
          batch.data[plan.flags], batch.size(),
          [&](size_t row, const auto& name) { flags[row] += static_cast<int32_t>(ActionNamed(columnar::View(name))); });
      columnar::ForEachStored<duckdb::string_t>(batch.data.back(), batch.size(), [&](size_t row, const auto& hint) {
        if (columnar::View(hint) == kExactHint) {
          flags[row] += kExactFlag;
        } else if (columnar::View(hint) == kRetractHint) {
          flags[row] += kRetractFlag;
        } else if (columnar::View(hint) == kReplacementHint) {
          flags[row] += kReplacementFlag;
        } else if (!plan.has_unchanged) {
          needs_other_plan = true;
        }
      });
      if (!needs_other_plan) sink(*laid_out);
    });
  };
  RowBuffer changes = columnar::Collect(engine, plan.layout, {input.changes.size(), read_source});
  return needs_other_plan ? std::nullopt : std::optional(std::move(changes));
}

constexpr int64_t kBookkeepingPerRow = 100;

bool HasIntegerKey(const ResolveRequest& request) {
  return request.key.size() == 1 && request.key[0].type.id != iceberg::TypeId::kString;
}

/// By base file, its live rows that have the keys of `changes`: the plan's values, then the position. Each file is
/// decoded once, into however many slices the work is then split.
std::vector<RowBuffer> HitRows(columnar::Engine& engine, const ResolveInput& input, const ResolveRequest& request,
                               const ResolvePlan& plan, RowBuffer changes) {
  std::vector<PositionsPtr> hit(input.base.size());
  while (!changes.Empty()) {
    const RowBuffer some = changes.TakeFront(engine.WorkMemory() / (kBookkeepingPerRow / 2),
                                             HasIntegerKey(request) ? INT64_MAX : engine.WorkMemory());
    std::ranges::transform(hit, HitPositions(engine, input, request, some), hit.begin(), Union);
  }
  std::vector<columnar::ScanPart> parts;
  std::vector<size_t> file_of_piece;
  for (size_t i = 0; i < hit.size(); ++i) {
    if (!hit[i]) continue;
    parts.push_back({columnar::FileSource(engine, *input.base[i].file), columnar::RowMask::Only(hit[i])});
    file_of_piece.insert(file_of_piece.end(), parts.back().source->Splits(), i);
  }
  columnar::Fields columns = plan.values;
  columns.push_back(columnar::PositionField());
  std::vector<RowBuffer> rows(hit.size(), RowBuffer(columns));
  size_t piece = 0;
  for (const RowBuffer& read : CollectEach(engine, columns, columnar::PiecesOf(std::move(parts), {columns}))) {
    rows[file_of_piece[piece++]].Add(read);
  }
  return rows;
}

/// About how much memory resolving `all` at once would take.
int64_t WorkBytes(const ResolveRequest& request, const ResolvePlan& plan, const SliceRows& all) {
  int64_t bytes = all.changes.Rows() * kBookkeepingPerRow;
  if (plan.needs_values || !HasIntegerKey(request)) bytes += all.changes.Bytes();
  const int64_t rows_of_a_change = (plan.materialize ? 1 : 0) + (request.deltas ? 2 : 0);
  bytes += all.changes.Rows() * rows_of_a_change * std::ssize(plan.values) * int64_t{sizeof(CellId)};
  for (const RowBuffer& rows : all.hits) bytes += rows.Bytes();
  return bytes;
}

/// Splits changes by key, and in the same way the base rows that they hit, if those are needed.
std::vector<SliceRows> Sliced(columnar::Engine& engine, const ResolveInput& input, const ResolveRequest& request,
                              const ResolvePlan& plan, RowBuffer changes) {
  SliceRows all{std::move(changes)};
  if (plan.needs_values && !input.base.empty()) all.hits = HitRows(engine, input, request, plan, all.changes);
  std::vector<SliceRows> slices(1 + (WorkBytes(request, plan, all) / engine.WorkMemory()));
  const auto split = [&](RowBuffer& rows) {
    std::vector<RowBuffer> split = SplitByKey(engine, std::move(rows), request.key.size(), slices.size());
    split.resize(slices.size());
    return split;
  };
  std::ranges::transform(split(all.changes), slices.begin(), [&](const RowBuffer& rows) {
    return SliceRows{rows, std::vector<RowBuffer>(all.hits.size())};
  });
  ParallelFor(engine.Threads(), all.hits.size(), [&](size_t file) {
    std::vector<RowBuffer> rows = split(all.hits[file]);
    for (size_t i = 0; i < rows.size(); ++i) slices[i].hits[file] = std::move(rows[i]);
  });
  std::erase_if(slices, [](const SliceRows& slice) { return slice.changes.Empty(); });
  return slices;
}

}  // namespace

columnar::Fields TombstoneColumns(const ResolveRequest& request) {
  columnar::Fields columns = request.key;
  for (const FieldId id : request.rules.sequence) {
    columns.push_back(request.all_columns.at(columnar::IndexOf(request.all_columns, id)));
    columns.back().required = false;
  }
  columns.push_back(ExpiryField());
  return columns;
}

Resolution Resolve(columnar::Engine& engine, const ResolveInput& input, const ResolveRequest& request) {
  ResolvePlan plan(request, false);
  std::optional<RowBuffer> read = ReadChanges(engine, input, request, plan);
  if (!read) {
    plan = ResolvePlan(request, true);
    read = ReadChanges(engine, input, request, plan);
  }
  Resolution resolution{.dead = std::vector<PositionsPtr>(input.base.size()),
                        .picked = std::vector<PositionsPtr>(input.changes.size()),
                        .rows = RowBuffer(request.columns),
                        .rows_have_all_columns = !plan.materialize,
                        .tombstones = RowBuffer(TombstoneColumns(request))};
  RowBuffer changes = std::move(read).value();
  if (changes.Empty()) return resolution;
  std::vector<SliceRows> slices = Sliced(engine, input, request, plan, std::move(changes));
  std::vector<SliceResult> results(slices.size());
  ParallelFor(engine.Threads(), slices.size(),
              [&](size_t i) { results[i] = ResolveSlice(engine, input, request, plan, std::move(slices[i])); });

  for (SliceResult& result : results) {
    std::ranges::transform(resolution.dead, result.dead, resolution.dead.begin(), Union);
    std::ranges::transform(resolution.picked, result.picked, resolution.picked.begin(), Union);
    resolution.rows.Add(result.rows);
    resolution.tombstones.Add(result.tombstones);
    if (request.deltas) resolution.deltas.push_back(std::move(result.deltas));
  }
  return resolution;
}

std::vector<columnar::ScanPart> Resolution::NewRows(columnar::Engine& engine,
                                                    std::span<const columnar::RowSourcePtr> changes) const {
  std::vector<columnar::ScanPart> parts;
  if (!rows.Empty()) parts.push_back({columnar::BufferSource(engine, rows)});
  for (size_t i = 0; i < picked.size(); ++i) {
    if (picked[i]) parts.push_back({changes[i], columnar::RowMask::Only(picked[i])});
  }
  return parts;
}

int64_t Resolution::Bytes() const {
  int64_t bytes = rows.Bytes();
  for (const auto* masks : {&picked, &dead}) {
    for (const PositionsPtr& mask : *masks) bytes += mask ? static_cast<int64_t>(mask->getSizeInBytes()) : 0;
  }
  return bytes;
}

}  // namespace moulin::table
