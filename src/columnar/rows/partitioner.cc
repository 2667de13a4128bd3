#include "columnar/rows/partitioner.h"

#include <cmath>
#include <duckdb.hpp>

#include "columnar/vectors.h"

namespace moulin::columnar {
namespace {

using iceberg::TransformKind;

/// A small table in front of a hash map, for keys that are few or come in runs.
class RecentCodes {
 public:
  template <typename Lookup>
  uint32_t Get(uint64_t key, const Lookup& lookup) {
    Slot& slot = slots_[(key ^ (key >> 27)) % slots_.size()];
    if (!slot.used || slot.key != key) slot = {key, lookup(), true};
    return slot.code;
  }

 private:
  struct Slot {
    uint64_t key = 0;
    uint32_t code = 0;
    bool used = false;
  };
  std::array<Slot, 256> slots_;
};

}  // namespace

Partitioner::Partitioner(const std::vector<iceberg::PartitionField>& fields, const Fields& columns) {
  for (const iceberg::PartitionField& field : fields) {
    const size_t column = IndexOf(columns, field.source_id);
    levels_.push_back({field.transform, columns.at(column).type, column});
  }
  if (levels_.empty()) partitions_.emplace_back();
}

void Partitioner::Level::Encode(duckdb::DataChunk& batch, std::vector<uint32_t>& codes) {
  codes.assign(batch.size(), 0);
  if (transform.kind == TransformKind::kVoid) return;
  const auto code_in = [&](auto& known, const auto& key, const auto& value) {
    const auto [entry, added] = known.try_emplace(key, values.size());
    if (added) values.emplace_back(value);
    return entry->second;
  };
  RecentCodes recent;
  const auto of_integer = [&](int64_t value) {
    return recent.Get(value, [&] { return code_in(integer_codes, value, value); });
  };
  const auto of_hash = [&](int32_t hash) { return of_integer(iceberg::BucketOf(hash, transform.parameter)); };
  const auto of_bits = [&](auto value) {
    return code_in(byte_codes, std::string(reinterpret_cast<const char*>(&value), sizeof value), value);
  };
  const bool bucket = transform.kind == TransformKind::kBucket;
  const bool identity = transform.kind == TransformKind::kIdentity;
  ForEachValue(source, batch.data[column], batch.size(), [&]<typename T>(size_t row, const T& value) {
    if constexpr (std::is_same_v<T, int64_t>) {
      codes[row] = bucket ? of_hash(iceberg::HashLong(value))
                          : of_integer(identity ? value : iceberg::ApplyToInteger(transform, source.id, value));
    } else if constexpr (std::is_same_v<T, iceberg::Int128>) {
      codes[row] = bucket ? of_hash(iceberg::HashDecimal(value))
                          : of_bits(identity ? value : iceberg::TruncateDecimal(value, transform.parameter));
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      if (bucket) {
        codes[row] = of_hash(iceberg::HashBytes(value));
      } else {
        const std::string bytes(identity ? value : iceberg::TruncateBytes(source.id, value, transform.parameter));
        codes[row] = code_in(byte_codes, bytes, bytes);
      }
    } else if constexpr (std::is_same_v<T, double>) {
      codes[row] = of_bits(std::isnan(value) ? static_cast<double>(NAN) : value);
    } else {
      codes[row] = of_bits(value);
    }
  });
}

const std::vector<uint32_t>& Partitioner::Assign(duckdb::DataChunk& batch) {
  assigned_.assign(batch.size(), 0);
  std::vector<uint32_t> codes;
  for (size_t i = 0; i < levels_.size(); ++i) {
    Level& level = levels_[i];
    level.Encode(batch, codes);
    auto& prefixes = i + 1 == levels_.size() ? partitions_ : level.prefixes;
    RecentCodes recent;
    for (size_t row = 0; row < batch.size(); ++row) {
      const uint64_t key = (static_cast<uint64_t>(assigned_[row]) << 32) | codes[row];
      assigned_[row] = recent.Get(key, [&] {
        const auto [entry, added] = level.prefix_numbers.try_emplace(key, prefixes.size());
        if (added) {
          prefixes.push_back(i == 0 ? iceberg::PartitionValues() : levels_[i - 1].prefixes[assigned_[row]]);
          prefixes.back().push_back(level.values[codes[row]]);
        }
        return entry->second;
      });
    }
  }
  return assigned_;
}

}  // namespace moulin::columnar
