#include "columnar/rows/value_filter.h"

#include <bit>
#include <duckdb/planner/filter/conjunction_filter.hpp>
#include <duckdb/planner/filter/constant_filter.hpp>

#include "columnar/vectors.h"

namespace moulin::columnar {

struct ValueFilter::Sought {
  iceberg::Type type;
  ValueSet values;
  /// A bit for each integer from `least` on, if that is given. Otherwise a Bloom filter, with two bits of one word for
  /// each value.
  std::vector<uint64_t> words;
  std::optional<uint64_t> least;

  static uint64_t BitsOf(uint64_t hash) { return (1ULL << (hash & 63)) | (1ULL << ((hash >> 6) & 63)); }
  size_t WordOf(uint64_t hash) const { return (hash >> 32) & (words.size() - 1); }
};

namespace {

constexpr int64_t kMostValuesSought = 1 << 20;
/// Up to this many are also given one by one, which buckets and index files can answer.
constexpr size_t kMostValuesListed = 256;
constexpr size_t kLongestTextSought = 128;

/// The distinct values in order. Absent for a type without bounds, for long texts, or if they need over `memory`.
std::optional<std::vector<iceberg::Literal>> SortedValues(const iceberg::Type& type, int64_t count,
                                                          const ValueFilter::Feed& feed, int64_t memory) {
  // Each is held twice for a moment.
  memory -= count * 2 * int64_t{sizeof(iceberg::Literal)};
  if (type.IsFloating() || memory < 0) return std::nullopt;
  std::tuple<std::vector<int64_t>, std::vector<iceberg::Int128>, std::vector<std::string>> by_kind;
  bool can_be_sorted = true;
  feed([&](duckdb::Vector& vector, size_t size) {
    ForEachValue(type, vector, size, [&]<typename T>(size_t /*row*/, const T& value) {
      if constexpr (std::is_same_v<T, std::string_view>) {
        memory -= std::ssize(value);
        can_be_sorted = can_be_sorted && value.size() <= kLongestTextSought && memory >= 0;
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
    sorted.insert(sorted.end(), std::move_iterator(values.begin()),
                  std::move_iterator(std::ranges::unique(values).begin()));
  };
  std::apply([&](auto&... values) { (add(values), ...); }, by_kind);
  return sorted;
}

/// False unless the values are integers that lie close together, as keys from a sequence do, and NULL is not sought.
bool FillBitmap(ValueFilter::Sought& sought) {
  constexpr uint64_t kMostBits = 1 << 23;
  const auto& points = sought.values.points;
  if (sought.values.null || !points || points->empty() || !std::holds_alternative<int64_t>(points->front()))
    return false;
  const auto least = static_cast<uint64_t>(std::get<int64_t>(points->front()));
  const auto bit_of = [least](const iceberg::Literal& point) {
    return static_cast<uint64_t>(std::get<int64_t>(point)) - least;
  };
  if (bit_of(points->back()) >= kMostBits) return false;
  sought.least = least;
  sought.words.resize((bit_of(points->back()) / 64) + 1);
  for (const iceberg::Literal& point : *points) sought.words[bit_of(point) / 64] |= 1ULL << (bit_of(point) % 64);
  return true;
}

void FillBloomFilter(ValueFilter::Sought& sought, int64_t count, const ValueFilter::Feed& feed) {
  // A row that passes in vain may cost a page of each other column, so few must.
  constexpr uint64_t kWordsInFastCache = 1 << 12;
  sought.words.resize(std::max(std::bit_ceil(static_cast<uint64_t>(count) / 2), kWordsInFastCache));
  feed([&](duckdb::Vector& vector, size_t size) {
    duckdb::Vector hashes(duckdb::LogicalType::HASH, size);
    duckdb::VectorOperations::Hash(vector, hashes, size);
    hashes.Flatten(size);
    duckdb::UnifiedVectorFormat format;
    vector.ToUnifiedFormat(size, format);
    for (size_t row = 0; row < size; ++row) {
      if (!sought.values.null && !format.validity.RowIsValid(format.sel->get_index(row))) continue;
      const uint64_t hash = FlatData<uint64_t>(hashes)[row];
      sought.words[sought.WordOf(hash)] |= ValueFilter::Sought::BitsOf(hash);
    }
  });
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

std::shared_ptr<const ValueFilter> ValueFilter::Of(const Engine& engine, const iceberg::Type& type, int64_t count,
                                                   bool with_null, const Feed& feed) {
  if (type.IsNested() || count > kMostValuesSought) return nullptr;
  auto sought = std::make_shared<Sought>(type, ValueSet{.null = false});
  if (auto sorted = SortedValues(type, count, feed, engine.WorkMemory() / 2)) {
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
  if (with_null) {
    feed([&](duckdb::Vector& vector, size_t size) {
      sought->values.null |= duckdb::VectorOperations::HasNull(vector, size);
    });
  }
  if (!FillBitmap(*sought)) FillBloomFilter(*sought, count, feed);
  return std::make_shared<const ValueFilter>(std::move(sought));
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
  const Sought& sought = *sought_;
  duckdb::SelectionVector left(passed);
  uint32_t* kept = left.data();
  size_t size = 0;
  if (sought.least) {
    const std::span words(sought.words);
    ForEachValue(sought.type, read, passed, [&, least = *sought.least]<typename T>(size_t i, const T& value) {
      if constexpr (std::is_same_v<T, int64_t>) {
        const uint64_t bit = static_cast<uint64_t>(value) - least;
        if (bit / 64 < words.size() && ((words[bit / 64] >> (bit % 64)) & 1) != 0) kept[size++] = i;
      }
    });
  } else {
    duckdb::Vector hashed(duckdb::LogicalType::HASH, passed);
    duckdb::VectorOperations::Hash(read, hashed, passed);
    hashed.Flatten(passed);
    const uint64_t* hashes = FlatData<uint64_t>(hashed);
    for (uint32_t i = 0; i < passed; ++i) {
      const uint64_t bits = Sought::BitsOf(hashes[i]);
      kept[size] = i;
      size += (sought.words[sought.WordOf(hashes[i])] & bits) == bits ? 1 : 0;
    }
  }
  for (uint32_t& row : std::span(kept, size)) row = passing.get_index(row);
  passing.Initialize(left);
  return passed = size;
}

ValueFilters FiltersFor(const Engine& engine, const RowBuffer& rows, size_t width) {
  // More would hardly leave fewer rows.
  constexpr size_t kMostColumns = 4;
  ValueFilters filters;
  for (size_t column = 0; column < width && filters.size() < kMostColumns; ++column) {
    const iceberg::Field& field = rows.Columns()[column];
    auto filter = ValueFilter::Of(engine, field.type, rows.Rows(), true, [&](const auto& take) {
      rows.ForEach([&](duckdb::DataChunk& batch) { take(batch.data[column], batch.size()); });
    });
    if (filter) filters[field.id] = std::move(filter);
  }
  return filters;
}

decltype(Projection::filters) Borrowed(const ValueFilters& filters) {
  decltype(Projection::filters) borrowed;
  for (const auto& [column, filter] : filters) borrowed[column] = filter.get();
  return borrowed;
}

}  // namespace moulin::columnar
