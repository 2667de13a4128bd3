#include "table/resolve/bucket_groups.h"

#include <duckdb.hpp>

#include "columnar/rows/partitioner.h"
#include "columnar/rows/scatter.h"
#include "common/threads/parallel.h"
#include "table/model/change_columns.h"
#include "table/read/inlined_rows.h"
#include "table/read/log_source.h"

namespace moulin::table {
namespace {

void AddUnfiled(columnar::Engine& engine, const TableView& view, const columnar::Fields& columns,
                const columnar::RowPieces& pieces, std::vector<BucketGroup>& groups) {
  std::vector<iceberg::PartitionField> by_bucket;
  if (const auto source = view.table->definition.bucket_key) {
    by_bucket.push_back({.source_id = *source, .transform = {iceberg::TransformKind::kBucket, groups[0].bucket.count}});
  }
  std::vector<std::vector<columnar::RowBuffer>> scattered(pieces.count);
  ParallelFor(engine.Threads(), pieces.count, [&](size_t piece) {
    columnar::Partitioner partitioner(by_bucket, columns);
    columnar::Scatter scatter(engine, columns);
    pieces.read(piece, [&](duckdb::DataChunk& batch) { scatter.Append(batch, partitioner.Assign(batch)); });
    scattered[piece].resize(groups.size());
    uint32_t partition = 0;
    for (columnar::RowBuffer& rows : scatter.Finish()) {
      const iceberg::PartitionValues& bucket = partitioner.Values(partition++);
      scattered[piece][bucket.empty() ? 0 : std::get<int64_t>(bucket[0])] = std::move(rows);
    }
  });
  for (size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].unfiled.Empty()) groups[i].unfiled = columnar::RowBuffer(columns);
    for (const auto& piece : scattered) groups[i].unfiled.Add(piece[i]);
  }
}

}  // namespace

ResolveInput BucketGroup::Input(columnar::Engine& engine, const DeleteIndex& deletes) const {
  ResolveInput input{.changes = ChangeSources(engine), .tombstones = tombstones};
  for (PositionsPtr& dead : deletes.DeadRows(base)) input.base.push_back({base[input.base.size()], std::move(dead)});
  return input;
}

std::vector<columnar::RowSourcePtr> BucketGroup::ChangeSources(columnar::Engine& engine) const {
  std::vector<columnar::RowSourcePtr> sources;
  sources.reserve(changes.size() + 1);
  for (const FilePtr& file : changes) sources.push_back(LogSource(engine, *file, after, through));
  if (!unfiled.Empty()) sources.push_back(columnar::BufferSource(engine, unfiled));
  return sources;
}

std::vector<BucketGroup> GroupByBucket(const Lake& lake, const TableView& view, Millis now) {
  const Table& table = *view.table;
  const bool remembers_deletes = !view.rules.sequence.empty();
  // Tombstones are bucketed as changes are.
  const std::array<std::tuple<Files, Store, Files BucketGroup::*>, 3> kinds = {{
      {LiveFiles(lake, ManifestListOf(view.base)), Store::kBase, &BucketGroup::base},
      {LogFiles(lake, table, Store::kChange, view.watermark, view.through), Store::kChange, &BucketGroup::changes},
      {LiveFiles(lake, remembers_deletes ? TombstoneListOf(view.base) : ""), Store::kChange, &BucketGroup::tombstones},
  }};
  int32_t count = table.definition.bucket_key ? table.settings.base_buckets : 1;
  for (const auto& [files, store, member] : kinds) {
    for (const FilePtr& file : files) count = std::min(count, BucketOf(table, store, *file).count);
  }
  std::vector<BucketGroup> groups(count);
  for (int32_t i = 0; i < count; ++i) groups[i].bucket = {count, i};
  for (const auto& [files, store, member] : kinds) {
    for (const FilePtr& file : files) (groups[BucketOf(table, store, *file).number % count].*member).push_back(file);
  }
  for (BucketGroup& group : groups) {
    for (const FilePtr& file : group.changes) group.through = std::max(group.through, TransactionsIn(*file).last);
    group.after = view.watermark;
    group.through = std::min(group.through, view.through);
  }
  const columnar::RowSourcePtr inlined = InlinedSource(lake, table, view.watermark, view.through);
  if (!inlined && view.staged.rows.Empty()) return groups;
  columnar::Engine& engine = lake.Engine();
  columnar::Fields columns = WithChangeColumns(view.columns);
  columnar::AddMissing(columns, {HintField(), CommitTimeField()});
  if (inlined) AddUnfiled(engine, view, columns, columnar::PiecesOf({{inlined}}, {columns}), groups);
  for (BucketGroup& group : groups) {
    if (!group.unfiled.Empty()) group.through = view.through;
  }
  if (!view.staged.rows.Empty()) {
    const Millis doubt = remembers_deletes ? lake.Time().Doubt(view.rules.tombstone_ttl) : 0;
    AddUnfiled(engine, view, columns, Stamped(engine, view.staged, columns, view.through.Next(), now, doubt), groups);
  }
  return groups;
}

ResolveRequest RequestFor(const TableView& view) {
  ResolveRequest request{.rules = view.rules, .all_columns = view.columns, .columns = view.columns};
  for (const FieldId id : view.table->definition.key) {
    request.key.push_back(view.columns.at(columnar::IndexOf(view.columns, id)));
  }
  return request;
}

}  // namespace moulin::table
