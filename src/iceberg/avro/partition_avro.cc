#include "iceberg/avro/partition_avro.h"

#include <charconv>
#include <set>
#include <utility>

#include "common/error.h"
#include "iceberg/bytes.h"

namespace moulin::iceberg {
namespace {

constexpr size_t kUuidSize = 16;

/// The number of bytes in every value of a decimal, a uuid or a fixed.
size_t FixedSize(const Type& type) {
  if (type.id == TypeId::kUuid) return kUuidSize;
  if (type.id == TypeId::kFixed) return static_cast<size_t>(type.length);
  Int128 largest = 0;
  for (int digit = 0; digit < type.precision; ++digit) largest = (largest * 10) + 9;
  return TwosComplementSize(largest);
}

std::string AvroType(const Type& type, FieldId id) {
  // Avro lets a name be defined once, and not every reader follows a reference to it, so each field has its own.
  const auto fixed = [&](std::string_view annotation) {
    return Formatted(R"({{"type":"fixed","name":"fixed_{}","size":{}{}}})", id.value, FixedSize(type), annotation);
  };
  switch (type.id) {
    case TypeId::kDate:
      return R"({"type":"int","logicalType":"date"})";
    case TypeId::kTime:
      return R"({"type":"long","logicalType":"time-micros"})";
    case TypeId::kTimestamp:
      return R"({"type":"long","logicalType":"timestamp-micros","adjust-to-utc":false})";
    case TypeId::kTimestampTz:
      return R"({"type":"long","logicalType":"timestamp-micros","adjust-to-utc":true})";
    case TypeId::kDecimal:
      return fixed(Formatted(R"(,"logicalType":"decimal","precision":{},"scale":{})", type.precision, type.scale));
    case TypeId::kUuid:
      return fixed(R"(,"logicalType":"uuid")");
    // The spec asks for an Avro fixed here. Java's manifest reader takes one for length-prefixed bytes and loses its
    // place, so that it could not plan the table at all. Bytes mean the same value to it and to PyIceberg.
    case TypeId::kFixed:
    case TypeId::kBinary:
      return std::string(avro::kBytesType);
    default:  // Avro spells the rest as Iceberg does.
      return Formatted(R"("{}")", TypeName(type));
  }
}

bool Fits(const Type& type, const Literal& value) {
  switch (type.id) {
    case TypeId::kInt:
    case TypeId::kDate:
      return std::in_range<int32_t>(std::get<int64_t>(value));
    case TypeId::kDecimal:
      return TwosComplementSize(std::get<Int128>(value)) <= FixedSize(type);
    case TypeId::kUuid:
    case TypeId::kFixed:
      return std::get<std::string>(value).size() == FixedSize(type);
    default:
      return true;
  }
}

void WriteValue(const Type& type, const Literal& value, avro::Encoder& out) {
  if (!Fits(type, value)) {
    throw InputError("the partition value {} does not fit its type, {}", ToHumanString(type, value), TypeName(type));
  }
  switch (type.id) {
    case TypeId::kBoolean:
    case TypeId::kFloat:
    case TypeId::kDouble:
    case TypeId::kUuid:
      out.Fixed(ToBytes(type, value));
      break;
    case TypeId::kDecimal:
      out.Fixed(ToBigEndian(std::get<Int128>(value), FixedSize(type)));
      break;
    case TypeId::kString:
    case TypeId::kFixed:
    case TypeId::kBinary:
      out.Bytes(std::get<std::string>(value));
      break;
    default:
      out.Long(std::get<int64_t>(value));
  }
}

/// Avro's own form of a uuid is its text.
std::string UuidFromText(std::string_view text) {
  std::string digits(text);
  std::erase(digits, '-');
  std::string bytes;
  for (size_t at = 0; at + 2 <= digits.size(); at += 2) {
    uint8_t byte = 0;
    const char* pair = digits.data() + at;
    if (std::from_chars(pair, pair + 2, byte, 16).ptr == pair + 2) bytes += static_cast<char>(byte);
  }
  if (digits.size() != 2 * kUuidSize || bytes.size() != kUuidSize)
    throw CorruptError("a partition value is not a uuid");
  return bytes;
}

Literal ReadValue(avro::Decoder& in, const avro::Node& type, FixedLayout layout) {
  switch (type.kind) {
    case avro::Kind::kNull:
      return {};
    case avro::Kind::kBoolean:
      return in.Bool(type);
    case avro::Kind::kInt:
      return int64_t{in.Int(type)};
    case avro::Kind::kLong:
      return in.Long(type);
    case avro::Kind::kFloat:
    case avro::Kind::kDouble:
      return in.Double(type);
    default:
      break;
  }
  const bool has_length =
      layout == FixedLayout::kAfterLength && type.kind == avro::Kind::kFixed && type.logical_type.empty();
  if (has_length && std::cmp_not_equal(in.RawLong(), type.size)) throw CorruptError("a fixed has the wrong length");
  const std::string_view bytes = in.Bytes(type);
  if (type.logical_type == "decimal") return FromBytes({.id = TypeId::kDecimal}, bytes);
  if (type.logical_type == "uuid" && bytes.size() != kUuidSize) return UuidFromText(bytes);
  return std::string(bytes);
}

}  // namespace

std::string PartitionRecordType(const PartitionSpec& spec, const std::vector<Type>& types) {
  std::vector<std::string> fields;
  std::set<std::string> names;
  for (size_t i = 0; i < spec.fields.size(); ++i) {
    const PartitionField& field = spec.fields[i];
    // Escaping can make two names alike. Readers go by id, so any distinct name will do.
    std::string name = avro::LegalName(field.name);
    while (!names.insert(name).second) name += '_';
    fields.push_back(avro::OptionalField(field.field_id.value, name, AvroType(types[i], field.field_id)));
  }
  return avro::RecordType("r102", fields);
}

void WritePartition(const std::vector<Type>& types, const PartitionValues& values, avro::Encoder& out) {
  for (size_t i = 0; i < types.size(); ++i) {
    if (out.Optional(!IsNull(values.at(i)))) WriteValue(types[i], values[i], out);
  }
}

PartitionValues ReadPartition(avro::Decoder& in, const avro::Node& record, FixedLayout layout) {
  if (record.kind != avro::Kind::kRecord) throw CorruptError("a file's partition is not a record");
  PartitionValues values;
  values.reserve(record.children.size());
  for (const avro::Child& field : record.children) values.push_back(ReadValue(in, in.Resolve(*field.type), layout));
  return values;
}

}  // namespace moulin::iceberg
