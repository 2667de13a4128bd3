#pragma once

// A file's partition values as the Avro record inside a manifest entry.

#include <cstdint>
#include <string>
#include <vector>

#include "iceberg/avro/avro_binary.h"
#include "iceberg/partition.h"

namespace moulin::iceberg {

/// The record's schema text. `types` has the result type of each field of `spec`.
std::string PartitionRecordType(const PartitionSpec& spec, const std::vector<Type>& types);

/// Throws InputError for a value that its type has no room for, such as a decimal that truncation took out of range.
void WritePartition(const std::vector<Type>& types, const PartitionValues& values, avro::Encoder& out);

/// How a value of Iceberg's type `fixed` is stored. Recent Java declares an Avro fixed, yet writes a length before it.
enum class FixedLayout : uint8_t { kAsDeclared, kAfterLength };

/// The values in the order and types of the file's own `record`. Throws CorruptError.
PartitionValues ReadPartition(avro::Decoder& in, const avro::Node& record, FixedLayout layout);

}  // namespace moulin::iceberg
