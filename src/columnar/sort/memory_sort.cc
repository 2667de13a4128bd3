#include "columnar/sort/memory_sort.h"

#include <bit>
#include <duckdb.hpp>

#include "columnar/copy_values.h"
#include "columnar/keys.h"
#include "columnar/vectors.h"
#include "common/error.h"

namespace moulin::columnar {
namespace {

using duckdb::FlatVector;
using duckdb::PhysicalType;
using duckdb::Vector;
using Batches = std::vector<std::shared_ptr<duckdb::DataChunk>>;

/// A row, with a number that orders it as far as 64 bits can.
struct Entry {
  uint64_t prefix;
  uint32_t row;
  /// Its batch's number times kBatchRows, plus its row there.
  uint32_t place;
};

/// Sorts by the highest bits in which prefixes differ, in two counting passes, and then what those leave tied.
template <typename Less>
void SortEntries(std::vector<Entry>& entries, const Less& less) {
  constexpr int kDigitBits = 11;
  constexpr size_t kDigits = 1 << kDigitBits;
  if (entries.size() < kDigits) return std::sort(entries.begin(), entries.end(), less);
  const auto [least, greatest] = std::ranges::minmax(entries, {}, &Entry::prefix);
  const int shift = std::max(static_cast<int>(std::bit_width(greatest.prefix - least.prefix)) - (2 * kDigitBits), 0);
  const auto top = [shift, base = least.prefix](const Entry& entry) { return (entry.prefix - base) >> shift; };
  std::vector<Entry> other(entries.size());
  for (const int digit : {0, kDigitBits}) {
    std::array<uint32_t, kDigits> starts{};
    for (const Entry& entry : entries) ++starts[(top(entry) >> digit) % kDigits];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (const Entry& entry : entries) other[starts[(top(entry) >> digit) % kDigits]++] = entry;
    entries.swap(other);
  }
  for (auto first = entries.begin(); first != entries.end();) {
    const auto end =
        std::find_if(first + 1, entries.end(), [&](const Entry& next) { return top(next) != top(*first); });
    if (end - first > 1) std::sort(first, end, less);
    first = end;
  }
}

template <typename Visit>
void ForEachInteger(const Batches& batches, size_t column, const Visit& visit) {
  const auto take = [&](size_t /*row*/, int64_t value) { visit(static_cast<uint64_t>(value ^ INT64_MIN)); };
  for (const auto& batch : batches) {
    Vector& values = batch->data[column];
    const PhysicalType type = values.GetType().InternalType();
    if (type == PhysicalType::INT64) ForEachStored<int64_t>(values, batch->size(), take);
    if (type == PhysicalType::INT32) ForEachStored<int32_t>(values, batch->size(), take);
  }
}

/// Makes each prefix its row's whole order. False unless the columns are of integers without NULLs, whose ranges fit in
/// it side by side.
bool TakeIntegers(const Batches& batches, const std::vector<size_t>& by, std::vector<Entry>& entries) {
  int bits_left = 64;
  for (const size_t column : by) {
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    size_t count = 0;
    ForEachInteger(batches, column, [&](uint64_t value) {
      least = std::min(least, value);
      greatest = std::max(greatest, value);
      ++count;
    });
    const int bits = static_cast<int>(std::bit_width(greatest - least));
    bits_left -= bits;
    if (count < entries.size() || bits_left < 0) return false;
    auto entry = entries.begin();
    ForEachInteger(batches, column, [&](uint64_t value) {
      entry->prefix = std::rotl(entry->prefix, bits) | (value - least);
      ++entry;
    });
  }
  return true;
}

/// Takes each key's first bytes after those that all keys share.
void TakePrefixes(const SortKeys& keys, std::vector<Entry>& entries) {
  std::string_view shared = keys[0];
  for (size_t row = 1; row < keys.Size(); ++row) {
    shared = {shared.begin(), std::ranges::mismatch(shared, keys[row]).in1};
  }
  for (Entry& entry : entries) {
    std::array<char, sizeof entry.prefix> bytes{};
    keys[entry.row].copy(bytes.data(), bytes.size(), shared.size());
    entry.prefix = __builtin_bswap64(std::bit_cast<uint64_t>(bytes));
  }
}

/// The rows' places in order, or none if they are in order already.
std::vector<uint32_t> Order(const Batches& batches, size_t rows, const std::vector<size_t>& by) {
  std::vector<Entry> entries;
  entries.reserve(rows);
  for (size_t batch = 0; batch < batches.size(); ++batch) {
    for (size_t row = 0; row < batches[batch]->size(); ++row) {
      entries.push_back({0, static_cast<uint32_t>(entries.size()), static_cast<uint32_t>((batch * kBatchRows) + row)});
    }
  }
  SortKeys keys;
  if (!TakeIntegers(batches, by, entries)) {
    for (const auto& batch : batches) keys.Append(*batch, by);
    TakePrefixes(keys, entries);
  }
  const auto less = [&](const Entry& a, const Entry& b) {
    if (a.prefix != b.prefix) return a.prefix < b.prefix;
    return keys.Size() == 0 ? a.row < b.row : std::pair(keys[a.row], a.row) < std::pair(keys[b.row], b.row);
  };
  if (std::ranges::is_sorted(entries, less)) return {};
  SortEntries(entries, less);
  std::vector<uint32_t> places(rows);
  std::ranges::transform(entries, places.begin(), &Entry::place);
  return places;
}

/// Rows in memory, and their order.
class Run {
 public:
  Run(Fields columns, Batches batches, std::vector<uint32_t> order)
      : columns_(std::move(columns)), batches_(std::move(batches)), order_(std::move(order)), data_(columns_.size()) {
    for (size_t column = 0; column < columns_.size(); ++column) {
      bool has_nulls = false;
      for (const auto& batch : batches_) {
        data_[column].push_back(batch->data[column].GetData());
        has_nulls = has_nulls || !FlatVector::Validity(batch->data[column]).CheckAllValid(batch->size());
      }
      has_nulls_.push_back(has_nulls);
    }
  }

  std::unique_ptr<duckdb::DataChunk> Gather(size_t first, size_t count) const {
    auto batch = NewBatch(columns_, count);
    batch->SetCardinality(count);
    for (size_t i = 0; i < columns_.size(); ++i)
      GatherColumn(i, std::span(order_).subspan(first, count), batch->data[i]);
    return batch;
  }

 private:
  void GatherColumn(size_t column, std::span<const uint32_t> places, Vector& out) const {
    if (columns_[column].type.IsNested()) {
      for (size_t row = 0; row < places.size(); ++row) {
        const size_t from = places[row] % kBatchRows;
        duckdb::VectorOperations::Copy(batches_[places[row] / kBatchRows]->data[column], out, from + 1, from, row);
      }
      return;
    }
    switch (duckdb::GetTypeIdSize(out.GetType().InternalType())) {
      case 1:
        GatherValues<1>(column, places, out);
        break;
      case 2:
        GatherValues<2>(column, places, out);
        break;
      case 4:
        GatherValues<4>(column, places, out);
        break;
      case 8:
        GatherValues<8>(column, places, out);
        break;
      default:
        GatherValues<16>(column, places, out);
    }
    for (size_t row = 0; row < places.size() && has_nulls_[column]; ++row) {
      const Vector& source = batches_[places[row] / kBatchRows]->data[column];
      if (FlatVector::IsNull(source, places[row] % kBatchRows)) FlatVector::Validity(out).SetInvalid(row);
    }
    if (out.GetType().InternalType() == PhysicalType::VARCHAR) OwnLongStrings(out, 0, places.size());
  }

  template <size_t kWidth>
  void GatherValues(size_t column, std::span<const uint32_t> places, Vector& out) const {
    const duckdb::data_ptr_t* data = data_[column].data();
    duckdb::data_ptr_t to = out.GetData();
    const auto value = [&](size_t row) {
      return data[places[row] / kBatchRows] + (kWidth * (places[row] % kBatchRows));
    };
    constexpr size_t kPrefetchDistance = 32;
    for (size_t row = 0; row < places.size(); ++row, to += kWidth) {
      __builtin_prefetch(value(std::min(row + kPrefetchDistance, places.size() - 1)));
      std::memcpy(to, value(row), kWidth);
    }
  }

  Fields columns_;
  Batches batches_;
  std::vector<uint32_t> order_;
  /// By column, then batch.
  std::vector<std::vector<duckdb::data_ptr_t>> data_;
  std::vector<bool> has_nulls_;
};

class GatheredBatch final : public KeptBatch {
 public:
  GatheredBatch(std::shared_ptr<const Run> run, size_t first) : run_(std::move(run)), first_(first) {}

  std::shared_ptr<duckdb::DataChunk> Load() const override { return run_->Gather(first_, rows); }

 private:
  std::shared_ptr<const Run> run_;
  size_t first_;
};

}  // namespace

RowBuffer SortInMemory(const RowBuffer& rows, const std::vector<size_t>& by) {
  if (rows.Empty()) return rows;
  const auto count = static_cast<size_t>(rows.Rows());
  Batches batches;
  for (const auto& batch : rows.Batches()) {
    if (batch->rows > kBatchRows) throw BugError("a batch to be sorted has {} rows", batch->rows);
    batches.push_back(batch->Load());
  }
  std::vector<uint32_t> order = Order(batches, count, by);
  if (order.empty()) return rows;
  const auto run = std::make_shared<const Run>(rows.Columns(), std::move(batches), std::move(order));
  RowBuffer sorted(rows.Columns());
  const size_t batch_rows = RowsInABatch(rows.Rows(), rows.Bytes());
  for (size_t first = 0; first < count; first += batch_rows) {
    const auto batch = std::make_shared<GatheredBatch>(run, first);
    batch->rows = std::min(batch_rows, count - first);
    batch->bytes = static_cast<int64_t>(rows.Bytes() * batch->rows / count);
    sorted.Add(batch);
  }
  return sorted;
}

}  // namespace moulin::columnar
