#include "table/resolve/base_probe.h"

#include <duckdb.hpp>
#include <roaring/roaring.hh>

#include "columnar/vectors.h"
#include "common/format.h"

namespace moulin::table {
namespace {

using Match = columnar::KeyIndex::Match;

std::shared_ptr<const columnar::Keys> KeysOfSplit(columnar::Engine& engine, const std::string& path,
                                                  const columnar::RowSource& source, size_t split,
                                                  const columnar::Fields& key) {
  std::string name = Formatted("{}#{}", path, split);
  for (const iceberg::Field& column : key) name += Formatted(" {} {}", column.id.value, iceberg::TypeName(column.type));
  if (auto cached = engine.Cached().Get<columnar::Keys>(name)) return cached;
  const auto keys = std::make_shared<columnar::Keys>();
  source.Read(split, {key}, {}, [&](duckdb::DataChunk& batch) { keys->Append(batch, key.size()); });
  engine.Cached().Put<columnar::Keys>(name, keys, keys->Bytes());
  return keys;
}

}  // namespace

void ProbeBatch(duckdb::DataChunk& batch, size_t key_columns, const columnar::KeyIndex& index,
                std::vector<Match>& hits) {
  columnar::Keys keys;
  keys.Append(batch, key_columns);
  batch.data.back().Flatten(batch.size());
  const auto* positions = columnar::FlatData<int64_t>(batch.data.back());
  for (const Match& match : index.Find(keys))
    hits.push_back({static_cast<uint32_t>(positions[match.row]), match.number});
}

std::vector<Match> ProbeBase(columnar::Engine& engine, const BaseFile& base, const columnar::KeyIndex& index,
                             const ResolveRequest& request) {
  const columnar::RowSourcePtr source = columnar::FileSource(engine, *base.file);
  std::vector<Match> hits;
  if (request.key_filters.empty()) {
    uint32_t first = 0;
    for (size_t split = 0; split < source->Splits(); ++split) {
      const auto keys = KeysOfSplit(engine, base.file->path, *source, split, request.key);
      for (const Match& match : index.Find(*keys)) hits.push_back({first + match.row, match.number});
      first += keys->Size();
    }
  } else {
    columnar::Projection projection{request.key, request.key_filters};
    projection.columns.push_back(columnar::PositionField());
    source->ReadAll(projection, {},
                    [&](duckdb::DataChunk& batch) { ProbeBatch(batch, request.key.size(), index, hits); });
  }
  if (base.dead) std::erase_if(hits, [&](const Match& hit) { return base.dead->contains(hit.row); });
  return hits;
}

Files FilesHolding(columnar::Engine& engine, Files files, const iceberg::Field& column,
                   const columnar::ValueSet& points) {
  if (points.ranges.empty()) return {};
  const auto batch = columnar::NewBatch({column}, points.ranges.size());
  for (size_t row = 0; row < points.ranges.size(); ++row) {
    batch->data[0].SetValue(row, columnar::ToValue(column.type, points.ranges[row].lower));
  }
  batch->SetCardinality(points.ranges.size());
  columnar::Keys wanted;
  wanted.Append(*batch, 1);
  const columnar::KeyIndex index(wanted);
  std::erase_if(files, [&](const FilePtr& file) {
    return !points.Meets(columnar::ValuesIn(*file, column)) ||
           ProbeBase(engine, {file}, index, {.key = {column}}).empty();
  });
  return files;
}

}  // namespace moulin::table
