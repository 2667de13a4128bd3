#include "table/resolve/base_probe.h"

#include <algorithm>
#include <duckdb.hpp>
#include <roaring/roaring.hh>

#include "columnar/parquet/parquet_reader.h"
#include "columnar/rows/read_ahead.h"
#include "columnar/rows/value_filter.h"
#include "columnar/vectors.h"
#include "common/format.h"
#include "common/threads/parallel.h"

namespace moulin::table {
namespace {

using Match = columnar::KeyIndex::Match;

constexpr size_t kMostPoints = 1 << 15;
/// A file's keys are read whole, and so cached, unless at most this part of its pages has any that are looked for.
constexpr int64_t kSparseness = 8;

std::string NameOfKeys(const std::string& path, size_t split, const columnar::Fields& key) {
  std::string name = Formatted("{}#{}", path, split);
  for (const iceberg::Field& column : key) name += Formatted(" {} {}", column.id.value, iceberg::TypeName(column.type));
  return name;
}

bool Before(const iceberg::Literal& a, const iceberg::Literal& b) { return iceberg::Compare(a, b) < 0; }

}  // namespace

std::vector<Match> ProbeKeys(columnar::Engine& engine, const iceberg::DataFile& file, const columnar::KeyIndex& index,
                             const columnar::Fields& key) {
  const columnar::RowSourcePtr source = columnar::FileSource(engine, file);
  std::vector<std::pair<size_t, std::vector<Match>>> splits(source->Splits());
  ParallelFor(engine.Threads(), splits.size(), [&](size_t split) {
    const std::string name = NameOfKeys(file.path, split, key);
    std::shared_ptr<const columnar::Keys> keys = engine.Cached().Get<columnar::Keys>(name);
    if (!keys) {
      const auto read = std::make_shared<columnar::Keys>();
      source->Read(split, {key}, {}, [&](duckdb::DataChunk& batch) { read->Append(batch, key.size()); });
      engine.Cached().Put<columnar::Keys>(name, keys = read, read->Bytes());
    }
    splits[split] = {keys->Size(), index.Find(*keys)};
  });
  std::vector<Match> hits;
  uint32_t first = 0;
  for (const auto& [rows, matches] : splits) {
    for (const Match& match : matches) hits.push_back({first + match.row, match.number});
    first += rows;
  }
  return hits;
}

bool KeysAreCached(columnar::Engine& engine, const iceberg::DataFile& file, const columnar::Fields& key) {
  return engine.Cached().Get<columnar::Keys>(NameOfKeys(file.path, 0, key)) != nullptr;
}

void ProbeBatch(duckdb::DataChunk& batch, size_t key_columns, const columnar::KeyIndex& index,
                std::vector<Match>& hits) {
  columnar::Keys keys;
  keys.Append(batch, key_columns);
  batch.data.back().Flatten(batch.size());
  const auto* positions = columnar::FlatData<int64_t>(batch.data.back());
  for (const Match& match : index.Find(keys))
    hits.push_back({static_cast<uint32_t>(positions[match.row]), match.number});
}

ChangedKeys::ChangedKeys(const ResolveRequest& request, bool bounded)
    : request_(request), extents_(bounded ? request.key.size() : 0) {}

void ChangedKeys::Append(duckdb::DataChunk& batch) {
  keys_.Append(batch, request_.key.size());
  const bool few = has_few_ = has_few_ && points_->size() <= kMostPoints;
  if (!few) points_->clear();
  for (size_t i = 0; i < extents_.size(); ++i) {
    auto& range = extents_[i];
    const auto add = [&]<typename T>(size_t /*row*/, const T& value) {
      using Held = std::conditional_t<std::is_same_v<T, std::string_view>, std::string, T>;
      if constexpr (!std::is_same_v<T, double>) {
        if (iceberg::IsNull(range.lower) || value < std::get<Held>(range.lower)) range.lower = Held(value);
        if (iceberg::IsNull(range.upper) || value > std::get<Held>(range.upper)) range.upper = Held(value);
        const bool is_new = few && i == 0 && (points_->empty() || std::get<Held>(points_->back()) != value);
        if (is_new) points_->emplace_back(Held(value));
      }
    };
    columnar::ForEachValue(request_.key[i].type, batch.data[i], batch.size(), add);
  }
}

const columnar::KeyIndex& ChangedKeys::Index() {
  std::ranges::sort(*points_, Before);
  return index_.emplace(keys_);
}

bool ChangedKeys::MayBeIn(const iceberg::DataFile& file) const {
  for (size_t i = 0; i < extents_.size(); ++i) {
    if (!columnar::ValueSet{{extents_[i]}, false}.Meets(columnar::ValuesIn(file, request_.key[i]))) return false;
  }
  return true;
}

PositionsPtr ChangedKeys::FewRowsOf(columnar::Engine& engine, const iceberg::DataFile& file) const {
  if (points_->empty() || file.split_offsets.size() < 2) return nullptr;
  const columnar::ValueSet sought{.null = false, .points = points_};
  PositionsPtr rows = columnar::RowsThatMayPass(engine, file, request_.key[0],
                                                [&](const columnar::ValueSet& held) { return sought.Meets(held); });
  return rows && std::cmp_less_equal(rows->cardinality(), file.record_count / kSparseness) ? rows : nullptr;
}

std::shared_ptr<const columnar::ValueFilter> ChangedKeys::FilterOnFirstColumn(const columnar::Engine& engine) const {
  if (points_->empty()) return nullptr;
  const iceberg::Field& column = request_.key[0];
  const auto values = columnar::NewBatch({column}, points_->size());
  for (size_t i = 0; i < points_->size(); ++i)
    values->data[0].SetValue(i, columnar::ToValue(column.type, (*points_)[i]));
  return columnar::ValueFilter::Of(engine, column.type, std::ssize(*points_), false, [&](const auto& take) {
    for (size_t first = 0; first < points_->size(); first += columnar::kBatchRows) {
      const size_t count = std::min(columnar::kBatchRows, points_->size() - first);
      duckdb::Vector some(values->data[0], first, first + count);
      take(some, count);
    }
  });
}

std::vector<std::vector<Match>> ChangedKeys::FindIn(columnar::Engine& engine, std::span<const BaseFile> base) const {
  columnar::Projection projection{request_.key, request_.key_filters};
  projection.columns.push_back(columnar::PositionField());
  // A key of several columns takes far longer to put together than its first to test.
  const auto filter = request_.key.size() > 1 && request_.key_filters.empty() ? FilterOnFirstColumn(engine) : nullptr;
  if (filter) projection.filters[request_.key[0].id] = filter.get();
  struct Probe {
    size_t file;
    columnar::ScanPart part;
    bool by_cache;
  };
  std::vector<Probe> probes;
  std::vector<columnar::ScanPart> unread;
  for (size_t i = 0; i < base.size(); ++i) {
    const iceberg::DataFile& file = *base[i].file;
    if (!MayBeIn(file)) continue;
    Probe& probe = probes.emplace_back(i, columnar::ScanPart{columnar::FileSource(engine, file)}, true);
    probe.by_cache = request_.key_filters.empty();
    if (probe.by_cache && KeysAreCached(engine, file, request_.key)) continue;
    if (PositionsPtr rows = probe.by_cache ? FewRowsOf(engine, file) : nullptr) {
      probe.part.mask = columnar::RowMask::Only(std::move(rows));
      probe.by_cache = false;
    }
    if (filter && file.record_count / kSparseness >= std::ssize(*points_) * kSparseness) probe.by_cache = false;
    unread.push_back(probe.part);
  }
  columnar::ReadAhead ahead(columnar::ReadAhead::kMostShare);
  ahead.Add(unread, projection);
  ahead.Before();

  std::vector<std::vector<Match>> hits(base.size());
  // Of few files, the splits are shared out instead.
  const int threads = std::ssize(probes) < 2 * int64_t{engine.Threads()} ? 1 : engine.Threads();
  ParallelFor(threads, probes.size(), [&](size_t i) {
    const Probe& probe = probes[i];
    const BaseFile& file = base[probe.file];
    std::vector<Match>& found = hits[probe.file];
    if (probe.by_cache) {
      found = ProbeKeys(engine, *file.file, index_.value(), request_.key);
    } else {
      probe.part.source->ReadAll(projection, probe.part.mask, [&](duckdb::DataChunk& batch) {
        ProbeBatch(batch, request_.key.size(), index_.value(), found);
      });
    }
    if (file.dead) std::erase_if(found, [&](const Match& hit) { return file.dead->contains(hit.row); });
  });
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
    return !points.Meets(columnar::ValuesIn(*file, column)) || ProbeKeys(engine, *file, index, {column}).empty();
  });
  return files;
}

}  // namespace moulin::table
