#include "dynamic/run/held.h"

#include <bit>

#include "columnar/vectors.h"
#include "common/threads/cancellation.h"

namespace moulin::dynamic {
namespace {

duckdb::column_t PlaceOf(const Column& column, const Columns& columns) {
  return std::ranges::find(columns, column.id, &Column::id) - columns.begin();
}

/// Whether `test` holds for each batch and the hashes of its rows' `keys`, which are equal for rows that DuckDB groups.
bool AllHashed(const Held& rows, const Columns& keys,
               const std::function<bool(duckdb::DataChunk&, std::span<const uint64_t>)>& test) {
  duckdb::vector<duckdb::idx_t> places;
  for (const Column& key : keys) places.push_back(PlaceOf(key, rows.columns));
  for (duckdb::DataChunk& batch : rows.data->Chunks()) {
    CheckCancelled();
    duckdb::Vector hashes(duckdb::LogicalType::HASH);
    batch.Hash(places, hashes);
    hashes.Flatten(batch.size());
    if (!test(batch, {columnar::FlatData<uint64_t>(hashes), batch.size()})) return false;
  }
  return true;
}

bool HasOneKey(const Held& rows, const Columns& keys) {
  std::optional<uint64_t> first;
  return AllHashed(rows, keys, [&](duckdb::DataChunk& /*batch*/, std::span<const uint64_t> hashes) {
    if (!first) first = hashes.front();
    return std::ranges::count(hashes, *first) == std::ssize(hashes);
  });
}

/// By the keys' hashes, in another way for each `seed`. None is empty.
std::vector<Held> Split(duckdb::ClientContext& context, const Held& rows, const Columns& keys, uint64_t seed) {
  constexpr size_t kWays = 16;
  std::vector<Held> parts;
  parts.reserve(kWays);
  while (parts.size() < kWays)
    parts.push_back({rows.columns, std::make_shared<duckdb::ColumnDataCollection>(context, rows.data->Types())});
  AllHashed(rows, keys, [&](duckdb::DataChunk& batch, std::span<const uint64_t> hashes) {
    std::array<std::vector<uint32_t>, kWays> chosen;
    for (uint32_t row = 0; row < hashes.size(); ++row) chosen[duckdb::Hash(hashes[row] + seed) % kWays].push_back(row);
    for (size_t way = 0; way < kWays; ++way) {
      if (chosen[way].empty()) continue;
      duckdb::DataChunk some;
      some.InitializeEmpty(batch.GetTypes());
      some.Slice(batch, duckdb::SelectionVector(chosen[way].data()), chosen[way].size());
      parts[way].data->Append(some);
    }
    return true;
  });
  std::erase_if(parts, [](const Held& part) { return part.Count() == 0; });
  return parts;
}

}  // namespace

void Held::ForEach(const Column& column, const std::function<void(duckdb::Vector&, size_t)>& visit) const {
  if (!data) return;
  for (duckdb::DataChunk& batch : data->Chunks({PlaceOf(column, columns)})) visit(batch.data[0], batch.size());
}

bool Held::HasNull(const Column& column) const {
  bool found = false;
  ForEach(column,
          [&](duckdb::Vector& values, size_t count) { found |= duckdb::VectorOperations::HasNull(values, count); });
  return found;
}

bool Held::MayCancel() const {
  constexpr int64_t kMostRowsTested = 1 << 20;
  if (Count() < 2) return false;
  if (Count() > kMostRowsTested || columns.size() == 1) return true;
  // Each is a row's hash and then a bit for each sign that it has come with, or zero.
  std::vector<uint64_t> slots(std::bit_ceil(static_cast<uint64_t>(2 * Count())));
  const Columns values(columns.begin(), columns.end() - 1);
  return !AllHashed(*this, values, [&](duckdb::DataChunk& batch, std::span<const uint64_t> hashes) {
    const int64_t* signs = columnar::FlatData<int64_t>(batch.data.back());
    for (size_t row = 0; row < hashes.size(); ++row) {
      const uint64_t hash = hashes[row] >> 2;
      size_t slot = hash & (slots.size() - 1);
      while (slots[slot] != 0 && slots[slot] >> 2 != hash) slot = (slot + 1) & (slots.size() - 1);
      slots[slot] |= (hash << 2) | (signs[row] > 0 ? 1 : 2);
      if ((slots[slot] & 3) == 3) return false;
    }
    return true;
  });
}

void ForEachPiece(duckdb::ClientContext& context, Held rows, const Columns& keys,
                  const std::function<bool(const Held&)>& fit, const std::function<void(const Held&)>& take) {
  std::vector<Held> open;
  open.push_back(std::move(rows));
  for (uint64_t seed = 0; !open.empty(); ++seed) {
    const Held next = std::move(open.back());
    open.pop_back();
    if (fit(next) || HasOneKey(next, keys)) {
      take(next);
    } else {
      std::ranges::move(Split(context, next, keys, seed), std::back_inserter(open));
    }
  }
}

}  // namespace moulin::dynamic
