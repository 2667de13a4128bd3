#include "columnar/sort/zorder.h"

#include <duckdb.hpp>

#include "columnar/keys.h"
#include "columnar/rows/row_source.h"
#include "columnar/sort/sort.h"
#include "columnar/vectors.h"

namespace moulin::columnar {
namespace {

constexpr int kRankBits = 10;
static_assert(kRankBits * kMostZOrderColumns < 64);

/// The sort keys that cut a column's values into stretches of about as many rows each, in order.
std::vector<std::string> Quantiles(const RowBuffer& rows, size_t column) {
  constexpr int64_t kRanks = 1 << kRankBits;
  constexpr size_t kLongestKey = 256;
  const int64_t step = 1 + (rows.Rows() / (16 * kRanks));
  std::vector<std::string> sample;
  int64_t passed = 0;
  rows.ForEach([&](duckdb::DataChunk& batch) {
    duckdb::SelectionVector picked(batch.size());
    size_t count = 0;
    for (size_t row = 0; row < batch.size(); ++row) {
      // By hash, as a fixed stride could fall in step with the values.
      if (duckdb::Hash(passed++) % step == 0) picked.set_index(count++, row);
    }
    duckdb::Vector values(batch.data[column], picked, count);
    SortKeys keys;
    keys.Append(values, count);
    for (size_t i = 0; i < count; ++i) sample.emplace_back(keys[i].substr(0, kLongestKey));
  });
  std::ranges::sort(sample);
  std::vector<std::string> quantiles;
  for (int64_t i = 1; i < kRanks && !sample.empty(); ++i) quantiles.push_back(sample[i * sample.size() / kRanks]);
  return quantiles;
}

void SetPlaces(duckdb::DataChunk& batch, const std::vector<size_t>& by,
               const std::vector<std::vector<std::string>>& quantiles, int64_t* places) {
  std::fill_n(places, batch.size(), 0);
  for (size_t i = 0; i < by.size(); ++i) {
    SortKeys keys;
    keys.Append(batch.data[by[i]], batch.size());
    for (size_t row = 0; row < batch.size(); ++row) {
      // A frequent value spans many ranks. Its middle one keeps it on its own side of the curve's first cuts.
      const auto [first, last] = std::equal_range(quantiles[i].begin(), quantiles[i].end(), keys[row], std::less());
      const int64_t rank = (first - quantiles[i].begin()) + ((last - first) / 2);
      for (int bit = 0; bit < kRankBits; ++bit) {
        places[row] |= ((rank >> bit) & 1) << ((bit * by.size()) + (by.size() - 1 - i));
      }
    }
  }
}

}  // namespace

RowBuffer SortByZOrder(Engine& engine, RowBuffer rows, const std::vector<size_t>& by) {
  const Fields columns = rows.Columns();
  std::vector<std::vector<std::string>> quantiles;
  quantiles.reserve(by.size());
  for (const size_t column : by) quantiles.push_back(Quantiles(rows, column));
  Fields with_place = columns;
  with_place.push_back({FieldId(INT32_MAX), "_z", {iceberg::TypeId::kLong}});
  RowPieces pieces = PiecesOf({{BufferSource(engine, std::move(rows))}}, {columns});
  const auto add_places = [&](size_t piece, const RowSink& sink) {
    const auto placed = NewBatch(with_place);
    pieces.read(piece, [&](duckdb::DataChunk& batch) {
      ReferenceLeading(batch, columns.size(), *placed);
      SetPlaces(batch, by, quantiles, FlatData<int64_t>(placed->data.back()));
      sink(*placed);
    });
  };
  RowBuffer placed = Collect(engine, with_place, {pieces.count, add_places});
  pieces = {};
  pieces = PiecesOf({{BufferSource(engine, Sort(engine, std::move(placed), {columns.size()}))}}, {columns});
  return Collect(engine, columns, pieces);
}

}  // namespace moulin::columnar
