#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "columnar/types.h"
#include "iceberg/partition.h"

namespace moulin::columnar {

/// Finds the partitions of rows, and numbers them from zero as it meets them. For one thread.
class Partitioner {
 public:
  /// `columns` has every source column of `fields`.
  Partitioner(const std::vector<iceberg::PartitionField>& fields, const Fields& columns);

  /// The number of each row's partition. Valid until the next call.
  const std::vector<uint32_t>& Assign(duckdb::DataChunk& batch);

  size_t Count() const { return partitions_.size(); }
  const iceberg::PartitionValues& Values(uint32_t partition) const { return partitions_[partition]; }

 private:
  /// Numbers the distinct values of one partition field. Zero is NULL.
  struct Level {
    iceberg::Transform transform;
    iceberg::Type source;
    size_t column = 0;
    std::vector<iceberg::Literal> values = {{}};
    std::unordered_map<int64_t, uint32_t> integer_codes;
    std::unordered_map<std::string, uint32_t> byte_codes;
    /// From the number of the earlier fields' values and this field's code, to the number of both together.
    std::unordered_map<uint64_t, uint32_t> prefix_numbers;
    std::vector<iceberg::PartitionValues> prefixes;

    void Encode(duckdb::DataChunk& batch, std::vector<uint32_t>& codes);
  };

  std::vector<Level> levels_;
  std::vector<iceberg::PartitionValues> partitions_;
  std::vector<uint32_t> assigned_;
};

}  // namespace moulin::columnar
