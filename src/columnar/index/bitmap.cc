#include "columnar/index/bitmap.h"

#include <unordered_map>

#include "columnar/literals.h"
#include "iceberg/avro/avro_binary.h"

namespace moulin::columnar {
namespace {

using iceberg::IsNull;
using iceberg::Literal;
using iceberg::avro::Decoder;
using iceberg::avro::Encoder;

constexpr size_t kMostValues = 1 << 16;
constexpr size_t kMostKeyBytes = 16 << 20;
constexpr size_t kPageBytes = 8 << 10;

using Entry = std::pair<Literal, Positions>;

void WriteValue(const iceberg::Type& type, const Literal& value, Encoder& out) {
  out.Long(IsNull(value) ? 0 : 1);
  if (!IsNull(value)) out.Bytes(KeyOf(type, value));
}

Literal ReadValue(const iceberg::Type& type, Decoder& in) {
  return in.RawLong() == 0 ? Literal() : iceberg::FromBytes(type, in.RawBytes());
}

IndexContent Encoded(const iceberg::Type& type, std::vector<Entry>& entries) {
  IndexContent content;
  Encoder directory;
  for (size_t next = 0; next < entries.size();) {
    WriteValue(type, entries[next].first, directory);
    Encoder page;
    do {
      auto& [value, rows] = entries[next++];
      rows.runOptimize();
      std::string bitmap(rows.getSizeInBytes(), '\0');
      rows.write(bitmap.data());
      WriteValue(type, value, page);
      page.Bytes(bitmap);
    } while (next < entries.size() && page.Written().size() + entries[next].second.getSizeInBytes() < kPageBytes);
    WriteValue(type, entries[next - 1].first, directory);
    content.pages.push_back(page.Written());
  }
  content.directory = directory.Written();
  return content;
}

/// The values from `first` to `last`, of which `first` or both may be NULL.
ValueSet Between(const Literal& first, const Literal& last) {
  if (IsNull(last)) return {.ranges = {}};
  return {{{first, last}}, IsNull(first)};
}

class BitmapLookup final : public IndexLookup {
 public:
  BitmapLookup(iceberg::Type type, std::string_view directory) : type_(std::move(type)) {
    for (Decoder in(directory); in.Remaining() > 0;) {
      const Literal first = ReadValue(type_, in);
      pages_.push_back(Between(first, ReadValue(type_, in)));
    }
  }

  std::optional<Positions> Find(const ValueSet& values, const ReadPage& read) const override {
    constexpr size_t kFewPages = 8;
    ValueSet sought = values;
    for (ValueSet::Range& range : sought.ranges) range = {Canonical(range.lower), Canonical(range.upper)};
    std::vector<size_t> numbers;
    for (size_t i = 0; i < pages_.size(); ++i) {
      if (pages_[i].Meets(sought)) numbers.push_back(i);
    }
    // So many rows are all over the file, and the index is as large as the column.
    if (numbers.size() > std::max(kFewPages, pages_.size() / 8)) return std::nullopt;
    Positions rows;
    for (const size_t number : numbers) {
      const std::string page = read(number);
      for (Decoder in(page); in.Remaining() > 0;) {
        const Literal value = ReadValue(type_, in);
        const std::string_view bitmap = in.RawBytes();
        if (Between(value, value).Meets(sought)) rows |= Positions::readSafe(bitmap.data(), bitmap.size());
      }
    }
    return rows;
  }

 private:
  iceberg::Type type_;
  std::vector<ValueSet> pages_;
};

}  // namespace

std::optional<IndexContent> BuildBitmap(const RowSource& source, const iceberg::Field& column) {
  const iceberg::Type type = KeyType(column.type);
  const Projection projection{{column}};
  std::unordered_map<std::string, Positions> by_key;
  Positions nulls;
  size_t key_bytes = 0;
  size_t first = 0;
  for (size_t split = 0; split < source.Splits(); ++split) {
    const auto cursor = source.Open(split, projection, {});
    while (duckdb::DataChunk* batch = cursor->Next()) {
      size_t next = 0;
      ForEachLiteral(column.type, batch->data[0], batch->size(), [&](size_t row, const Literal& value) {
        if (next < row) nulls.addRange(first + next, first + row);
        next = row + 1;
        const auto [entry, is_new] = by_key.try_emplace(KeyOf(type, value));
        entry->second.add(static_cast<uint32_t>(first + row));
        if (is_new) key_bytes += entry->first.size();
      });
      nulls.addRange(first + next, first + batch->size());
      first += batch->size();
      if (by_key.size() > kMostValues || key_bytes > kMostKeyBytes) return std::nullopt;
    }
  }
  std::vector<Entry> entries;
  if (!nulls.isEmpty()) entries.emplace_back(Literal(), std::move(nulls));
  for (auto& [key, rows] : by_key) entries.emplace_back(iceberg::FromBytes(type, key), std::move(rows));
  std::ranges::sort(entries, [](const Entry& a, const Entry& b) { return iceberg::Compare(a.first, b.first) < 0; });
  return Encoded(type, entries);
}

std::unique_ptr<IndexLookup> OpenBitmap(const iceberg::Type& key_type, std::string_view directory) {
  return std::make_unique<BitmapLookup>(key_type, directory);
}

}  // namespace moulin::columnar
