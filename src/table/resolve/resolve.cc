#include "table/resolve/resolve.h"

#include <atomic>
#include <duckdb.hpp>
#include <mutex>
#include <roaring/roaring.hh>

#include "columnar/rows/scatter.h"
#include "columnar/vectors.h"
#include "common/threads/parallel.h"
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

/// About how much memory resolving `changes` at once would take.
int64_t WorkBytes(const ResolveInput& input, const ResolveRequest& request, const ResolvePlan& plan,
                  const RowBuffer& changes) {
  constexpr int64_t kBookkeepingPerRow = 100;
  int64_t bytes = changes.Rows() * kBookkeepingPerRow;
  const bool integer_key = request.key.size() == 1 && request.key[0].type.id != iceberg::TypeId::kString;
  if (plan.needs_values || !integer_key) bytes += changes.Bytes();
  if (!plan.materialize) return bytes;
  const int64_t width = std::ssize(plan.values);
  bytes += changes.Rows() * width * (request.deltas ? 12 : 4);
  // The base rows that are hit may be far wider than the changes, which could be deletes with only a key.
  int64_t base_rows = 0;
  int64_t base_bytes = 0;
  for (const BaseFile& base : input.base) {
    base_rows += base.file->record_count;
    base_bytes += base.file->size;
  }
  if (base_rows == 0) return bytes;
  const int64_t row_bytes = std::max((3 * base_bytes / base_rows) + (12 * width), changes.Bytes() / changes.Rows());
  return bytes + (std::min(base_rows, changes.Rows()) * row_bytes);
}

/// Splits changes by key. Each slice would have to decode every base file for the rows that it hits, so those of all
/// slices are read in one pass, and split in the same way.
std::vector<SliceRows> Sliced(columnar::Engine& engine, const ResolveInput& input, const ResolveRequest& request,
                              const ResolvePlan& plan, RowBuffer changes) {
  const int64_t count = 1 + (WorkBytes(input, request, plan, changes) / engine.WorkMemory());
  const auto split = [&](RowBuffer rows) { return SplitByKey(engine, std::move(rows), request.key.size(), count); };
  std::vector<SliceRows> slices;
  for (RowBuffer& rows : split(std::move(changes))) slices.push_back({std::move(rows)});
  if (slices.size() > 1 && plan.needs_values && !input.base.empty()) {
    std::vector<PositionsPtr> hit(input.base.size());
    std::mutex mutex;
    ParallelFor(engine.Threads(), slices.size(), [&](size_t i) {
      if (slices[i].changes.Empty()) return;
      slices[i].hits.resize(hit.size());
      const std::vector<PositionsPtr> found = HitPositions(engine, input, request, slices[i].changes);
      const std::scoped_lock lock(mutex);
      std::ranges::transform(hit, found, hit.begin(), Union);
    });
    columnar::Projection projection{plan.values};
    projection.columns.push_back(columnar::PositionField());
    ParallelFor(engine.Threads(), hit.size(), [&](size_t file) {
      if (!hit[file]) return;
      const columnar::ScanPart part{columnar::FileSource(engine, *input.base[file].file),
                                    columnar::RowMask::Only(hit[file])};
      std::vector<RowBuffer> rows = split(Collect(engine, projection.columns, columnar::PiecesOf({part}, projection)));
      for (size_t i = 0; i < rows.size(); ++i) {
        if (!rows[i].Empty()) slices.at(i).hits.at(file) = std::move(rows[i]);
      }
    });
  }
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
                        .rows_have_all_columns = !plan.materialize,
                        .tombstones = RowBuffer(TombstoneColumns(request))};
  RowBuffer changes = std::move(read).value();
  if (changes.Empty()) return resolution;
  std::vector<SliceRows> slices = Sliced(engine, input, request, plan, std::move(changes));
  std::vector<SliceResult> results(slices.size());
  ParallelFor(engine.Threads(), slices.size(),
              [&](size_t i) { results[i] = ResolveSlice(engine, input, request, plan, std::move(slices[i])); });

  RowBuffer rows(request.columns);
  std::vector<PositionsPtr> picked(input.changes.size());
  for (SliceResult& result : results) {
    std::ranges::transform(resolution.dead, result.dead, resolution.dead.begin(), Union);
    std::ranges::transform(picked, result.picked, picked.begin(), Union);
    rows.Add(result.rows);
    resolution.tombstones.Add(result.tombstones);
    if (request.deltas) resolution.deltas.push_back(std::move(result.deltas));
  }
  resolution.bytes = rows.Bytes();
  if (!rows.Empty()) resolution.rows.push_back({columnar::BufferSource(engine, std::move(rows))});
  for (size_t i = 0; i < picked.size(); ++i) {
    if (picked[i]) resolution.rows.push_back({input.changes[i], columnar::RowMask::Only(picked[i])});
  }
  for (const auto* masks : {&picked, &resolution.dead}) {
    for (const PositionsPtr& mask : *masks) resolution.bytes += mask ? static_cast<int64_t>(mask->getSizeInBytes()) : 0;
  }
  return resolution;
}

}  // namespace moulin::table
