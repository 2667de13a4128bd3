#include "columnar/pages/page_index.h"

#include <parquet_types.h>

#include <duckdb.hpp>

#include "columnar/pages/thrift_bytes.h"
#include "columnar/vectors.h"
#include "storage/checksums.h"

namespace moulin::columnar {
namespace {

template <typename Structure>
Structure ReadIndex(PagedFile& file, int64_t offset, int32_t length) {
  const Stretch stretch{offset, offset + length};
  const HeldBytes held = file.Read(stretch);
  std::string_view bytes = held.Of(stretch);
  return TakeThrift<Structure>(bytes);
}

}  // namespace

// Parquet's statistics are Iceberg's single values, but for decimals that it stores as little-endian integers.
iceberg::Literal FromStatistic(const iceberg::Type& type, const duckdb_parquet::ColumnMetaData& chunk,
                               std::string bytes) {
  if (type.id == iceberg::TypeId::kDecimal && chunk.type != duckdb_parquet::Type::FIXED_LEN_BYTE_ARRAY) {
    std::ranges::reverse(bytes);
  }
  return iceberg::FromBytes(type, bytes);
}

ValueSet ValuesIn(const duckdb_parquet::ColumnMetaData& chunk, const iceberg::Type& type) {
  const duckdb_parquet::Statistics& statistics = chunk.statistics;
  if (!statistics.__isset.null_count) return {};
  if (statistics.null_count == chunk.num_values) return {.ranges = {}};
  ValueSet values{.null = statistics.null_count > 0};
  // Beside a NaN there are none.
  if (statistics.__isset.min_value && statistics.__isset.max_value) {
    values.ranges = {
        {FromStatistic(type, chunk, statistics.min_value), FromStatistic(type, chunk, statistics.max_value)}};
  }
  return values;
}

std::vector<PagePlace> FindPages(std::string_view chunk, int64_t offset) {
  std::vector<PagePlace> pages;
  const int64_t end = offset + std::ssize(chunk);
  for (int64_t rows = 0; !chunk.empty();) {
    const int64_t begin = end - std::ssize(chunk);
    const auto header = TakeThrift<duckdb_parquet::PageHeader>(chunk);
    chunk = chunk.substr(header.compressed_page_size);
    if (header.type != duckdb_parquet::PageType::DATA_PAGE) continue;
    pages.push_back({{begin, end - std::ssize(chunk)}, rows});
    rows += header.data_page_header.num_values;
  }
  return pages;
}

std::string EncodePagePlaces(std::span<const PagePlace> pages) {
  duckdb_parquet::OffsetIndex index;
  for (const PagePlace& page : pages) {
    duckdb_parquet::PageLocation& location = index.page_locations.emplace_back();
    location.offset = page.bytes.begin;
    location.compressed_page_size = static_cast<int32_t>(page.bytes.end - page.bytes.begin);
    location.first_row_index = page.first_row;
  }
  return AsThrift(index);
}

std::vector<PagePlace> ReadPagePlaces(PagedFile& file, const duckdb_parquet::ColumnChunk& chunk) {
  std::vector<PagePlace> pages;
  if (!chunk.__isset.offset_index_offset) return pages;
  const auto index = ReadIndex<duckdb_parquet::OffsetIndex>(file, chunk.offset_index_offset, chunk.offset_index_length);
  for (const duckdb_parquet::PageLocation& page : index.page_locations) {
    const bool in_order = pages.empty() ? page.first_row_index == 0 : page.first_row_index > pages.back().first_row;
    if (!in_order || page.first_row_index >= chunk.meta_data.num_values) {
      storage::ThrowDamaged(file.Url(), "its page index is out of order");
    }
    pages.push_back({{page.offset, page.offset + page.compressed_page_size}, page.first_row_index});
  }
  return pages;
}

std::string EncodePageBounds(std::span<const std::shared_ptr<duckdb::DataChunk>> batches, size_t column,
                             const iceberg::Type& type, int64_t page_rows, bool only_if_ascending) {
  constexpr size_t kLongestBound = 128;
  std::vector<ValueSet::Range> bounds;
  int64_t first = 0;
  int64_t values = 0;
  int64_t page_end = 0;
  size_t followed = 0;
  for (const auto& batch : batches) {
    ForEachValue(type, batch->data[column], batch->size(), [&]<typename T>(size_t /*row*/, const T& value) {
      if constexpr (std::is_same_v<T, int64_t> || std::is_same_v<T, std::string_view>) {
        using Held = std::conditional_t<std::is_same_v<T, int64_t>, int64_t, std::string>;
        if (values++ == page_end) {
          bounds.push_back({Held(value), Held(value)});
          page_end += page_rows;
        }
        if (Held& lower = std::get<Held>(bounds.back().lower); value < lower) lower = value;
        if (Held& upper = std::get<Held>(bounds.back().upper); value > upper) upper = value;
      }
    });
    first += static_cast<int64_t>(batch->size());
    if (values < first) return "";
    for (; only_if_ascending && std::cmp_less(followed + 1, values / page_rows); ++followed) {
      const ValueSet::Range& before = bounds[followed];
      const ValueSet::Range& after = bounds[followed + 1];
      if (after.lower < before.upper || after.upper == before.lower) return "";
    }
  }
  duckdb_parquet::ColumnIndex index;
  index.boundary_order = duckdb_parquet::BoundaryOrder::UNORDERED;
  index.null_pages.assign(bounds.size(), false);
  index.__set_null_counts(duckdb::vector<int64_t>(bounds.size()));
  for (const ValueSet::Range& range : bounds) {
    index.min_values.push_back(iceberg::ToBytes(type, range.lower));
    index.max_values.push_back(iceberg::ToBytes(type, range.upper));
    if (std::max(index.min_values.back().size(), index.max_values.back().size()) > kLongestBound) return "";
  }
  return AsThrift(index);
}

std::vector<RowRun> RowsThatMayPass(PagedFile& file, size_t group, const PagedFile::Column& column,
                                    const iceberg::Type& type, const BoundsTest& may_pass) {
  const duckdb_parquet::ColumnChunk& chunk = file.Chunk(group, column);
  if (!may_pass(ValuesIn(chunk.meta_data, type))) return {};
  const RowRun whole{file.FirstRowOf(group), file.FirstRowOf(group + 1)};
  // In a bucket, the index would cost as much as the chunk.
  if (!chunk.__isset.column_index_offset || file.IsDistant()) return {whole};
  const auto index = ReadIndex<duckdb_parquet::ColumnIndex>(file, chunk.column_index_offset, chunk.column_index_length);
  const std::vector<PagePlace> pages = ReadPagePlaces(file, chunk);
  if (pages.empty() || index.min_values.size() != pages.size() || index.max_values.size() != pages.size()) {
    storage::ThrowDamaged(file.Url(), "its page index has the bounds of other pages");
  }
  std::vector<RowRun> runs;
  ValueSet values{.null = false};
  for (size_t i = 0; i < pages.size(); ++i) {
    values.ranges[0] = {iceberg::FromBytes(type, index.min_values[i]), iceberg::FromBytes(type, index.max_values[i])};
    if (!may_pass(values)) continue;
    const int64_t first = whole.first + pages[i].first_row;
    if (runs.empty() || runs.back().end != first) runs.push_back({first});
    runs.back().end = i + 1 < pages.size() ? whole.first + pages[i + 1].first_row : whole.end;
  }
  return runs;
}

}  // namespace moulin::columnar
