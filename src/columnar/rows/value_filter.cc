#include "columnar/rows/value_filter.h"

#include <bit>
#include <duckdb/planner/filter/conjunction_filter.hpp>
#include <duckdb/planner/filter/constant_filter.hpp>

#include "columnar/vectors.h"

namespace moulin::columnar {

struct ValueFilter::Sought {
  iceberg::Type type;
  ValueSet values;
  /// A Bloom filter, with two bits of one word for each value.
  std::vector<uint64_t> words;

  static uint64_t BitsOf(uint64_t hash) { return (1ULL << (hash & 63)) | (1ULL << ((hash >> 6) & 63)); }
  size_t WordOf(uint64_t hash) const { return (hash >> 32) & (words.size() - 1); }
};

namespace {

constexpr int64_t kMostValuesSought = 1 << 20;
/// Up to this many are also given one by one, which buckets and index files can answer.
constexpr size_t kMostValuesListed = 256;
constexpr size_t kLongestTextSought = 128;

/// The distinct values in order. Absent for a type without bounds, or for long texts.
std::optional<std::vector<iceberg::Literal>> SortedValues(const iceberg::Type& type, const ValueFilter::Feed& feed) {
  if (type.IsFloating()) return std::nullopt;
  std::tuple<std::vector<int64_t>, std::vector<iceberg::Int128>, std::vector<std::string>> by_kind;
  bool can_be_sorted = true;
  feed([&](duckdb::Vector& vector, size_t count) {
    ForEachValue(type, vector, count, [&]<typename T>(size_t /*row*/, const T& value) {
      if constexpr (std::is_same_v<T, std::string_view>) {
        can_be_sorted = can_be_sorted && value.size() <= kLongestTextSought;
        if (can_be_sorted) std::get<std::vector<std::string>>(by_kind).emplace_back(value);
      } else if constexpr (std::is_same_v<T, int64_t> || std::is_same_v<T, iceberg::Int128>) {
        auto& values = std::get<std::vector<T>>(by_kind);
        if (values.empty() || values.back() != value) values.push_back(value);
      } else {
        can_be_sorted = false;
      }
    });
  });
  if (!can_be_sorted) return std::nullopt;
  std::vector<iceberg::Literal> sorted;
  const auto add = [&](auto& values) {
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
    std::ranges::move(values, std::back_inserter(sorted));
  };
  std::apply([&](auto&... values) { (add(values), ...); }, by_kind);
  return sorted;
}

/// For DuckDB's reader, which knows only the bounds.
duckdb::unique_ptr<duckdb::TableFilter> BoundsFilter(const ValueFilter::Sought& sought) {
  using enum duckdb::ExpressionType;
  auto both = duckdb::make_uniq<duckdb::ConjunctionAndFilter>();
  const auto& points = sought.values.points;
  if (sought.values.null || !points || points->empty()) return both;
  for (const auto& [comparison, bound] : {std::pair(COMPARE_GREATERTHANOREQUALTO, points->front()),
                                          std::pair(COMPARE_LESSTHANOREQUALTO, points->back())}) {
    both->child_filters.push_back(duckdb::make_uniq<duckdb::ConstantFilter>(comparison, ToValue(sought.type, bound)));
  }
  return both;
}

}  // namespace

std::shared_ptr<const ValueFilter> ValueFilter::Of(const iceberg::Type& type, int64_t count, bool with_null,
                                                   const Feed& feed) {
  if (type.IsNested() || count > kMostValuesSought) return nullptr;
  auto sought = std::make_shared<Sought>(type, ValueSet{.null = false});
  if (auto sorted = SortedValues(type, feed)) {
    count = std::ssize(*sorted);
    std::vector<ValueSet::Range>& ranges = sought->values.ranges;
    ranges.clear();
    if (sorted->size() > kMostValuesListed) {
      ranges.push_back({sorted->front(), sorted->back()});
    } else {
      for (const iceberg::Literal& value : *sorted) ranges.push_back({value, value});
    }
    sought->values.points = std::make_shared<const std::vector<iceberg::Literal>>(std::move(*sorted));
  }
  // A row that passes in vain may cost a page of each other column, so few must.
  constexpr uint64_t kWordsInFastCache = 1 << 12;
  sought->words.resize(std::max(std::bit_ceil(static_cast<uint64_t>(count) / 2), kWordsInFastCache));
  feed([&](duckdb::Vector& vector, size_t size) {
    duckdb::Vector hashes(duckdb::LogicalType::HASH, size);
    duckdb::VectorOperations::Hash(vector, hashes, size);
    hashes.Flatten(size);
    duckdb::UnifiedVectorFormat format;
    vector.ToUnifiedFormat(size, format);
    for (size_t row = 0; row < size; ++row) {
      const bool is_null = !format.validity.RowIsValid(format.sel->get_index(row));
      if (is_null && !with_null) continue;
      sought->values.null |= is_null;
      const uint64_t hash = FlatData<uint64_t>(hashes)[row];
      sought->words[sought->WordOf(hash)] |= Sought::BitsOf(hash);
    }
  });
  return std::make_shared<const ValueFilter>(std::move(sought));
}

std::shared_ptr<const ValueFilter> ValueFilter::Of(const RowBuffer& rows, size_t column) {
  return Of(rows.Columns()[column].type, rows.Rows(), true, [&](const auto& take) {
    rows.ForEach([&](duckdb::DataChunk& batch) { take(batch.data[column], batch.size()); });
  });
}

ValueFilter::ValueFilter(std::shared_ptr<const Sought> sought)
    : OptionalFilter(BoundsFilter(*sought)), sought_(std::move(sought)) {}

const ValueSet& ValueFilter::Values() const { return sought_->values; }

duckdb::unique_ptr<duckdb::TableFilter> ValueFilter::Copy() const { return duckdb::make_uniq<ValueFilter>(sought_); }

duckdb::idx_t ValueFilter::FilterSelection(duckdb::SelectionVector& passing, duckdb::Vector& values,
                                           duckdb::UnifiedVectorFormat& /*format*/, duckdb::TableFilterState& /*state*/,
                                           duckdb::idx_t /*count*/, duckdb::idx_t& passed) const {
  if (passed == 0) return 0;
  // Rows that an earlier filter has left out may not have been read.
  duckdb::Vector read(values, passing, passed);
  duckdb::Vector hashed(duckdb::LogicalType::HASH, passed);
  duckdb::VectorOperations::Hash(read, hashed, passed);
  hashed.Flatten(passed);
  const uint64_t* hashes = FlatData<uint64_t>(hashed);
  const Sought& sought = *sought_;
  duckdb::SelectionVector left(passed);
  uint32_t* kept = left.data();
  size_t size = 0;
  for (size_t i = 0; i < passed; ++i) {
    const uint64_t bits = Sought::BitsOf(hashes[i]);
    kept[size] = static_cast<uint32_t>(passing.get_index(i));
    size += (sought.words[sought.WordOf(hashes[i])] & bits) == bits ? 1 : 0;
  }
  passing.Initialize(left);
  return passed = size;
}

ValueFilters FiltersFor(const RowBuffer& rows, size_t width) {
  // More would hardly leave fewer rows.
  constexpr size_t kMostColumns = 4;
  ValueFilters filters;
  for (size_t column = 0; column < width && filters.size() < kMostColumns; ++column) {
    if (auto filter = ValueFilter::Of(rows, column)) filters[rows.Columns()[column].id] = std::move(filter);
  }
  return filters;
}

decltype(Projection::filters) Borrowed(const ValueFilters& filters) {
  decltype(Projection::filters) borrowed;
  for (const auto& [column, filter] : filters) borrowed[column] = filter.get();
  return borrowed;
}

}  // namespace moulin::columnar
