#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "common/error.h"
#include "iceberg/avro/avro_file.h"
#include "iceberg/avro/manifest_fields.h"
#include "iceberg/avro/partition_avro.h"
#include "iceberg/json/schema_json.h"
#include "iceberg/manifest.h"
#include "iceberg/metadata.h"

namespace moulin::iceberg {
namespace {

using avro::kBytesType;
using avro::kIntType;
using avro::kLongType;
using avro::kStringType;
using avro::OptionalField;
using avro::RequiredField;

std::string MetricField(MapFieldIds ids, std::string_view name, std::string_view value_type) {
  return OptionalField(ids.map, name, avro::IntMapType(ids.key, ids.value, value_type));
}

std::string EntryType(std::string_view partition_type) {
  const std::string data_file = avro::RecordType(
      "r2",
      {RequiredField(file_field::kContent, "content", kIntType),
       RequiredField(file_field::kPath, "file_path", kStringType),
       RequiredField(file_field::kFormat, "file_format", kStringType),
       RequiredField(file_field::kPartition, "partition", partition_type),
       RequiredField(file_field::kRecordCount, "record_count", kLongType),
       RequiredField(file_field::kSize, "file_size_in_bytes", kLongType),
       MetricField(file_field::kColumnSizes, "column_sizes", kLongType),
       MetricField(file_field::kValueCounts, "value_counts", kLongType),
       MetricField(file_field::kNullCounts, "null_value_counts", kLongType),
       MetricField(file_field::kNanCounts, "nan_value_counts", kLongType),
       MetricField(file_field::kLowerBounds, "lower_bounds", kBytesType),
       MetricField(file_field::kUpperBounds, "upper_bounds", kBytesType),
       OptionalField(file_field::kSplitOffsets, "split_offsets", avro::ListType(file_field::kSplitOffset, kLongType)),
       OptionalField(file_field::kEqualityIds, "equality_ids", avro::ListType(file_field::kEqualityId, kIntType)),
       OptionalField(file_field::kSortOrderId, "sort_order_id", kIntType)});
  return avro::RecordType("manifest_entry",
                          {RequiredField(entry_field::kStatus, "status", kIntType),
                           OptionalField(entry_field::kSnapshotId, "snapshot_id", kLongType),
                           OptionalField(entry_field::kSequenceNumber, "sequence_number", kLongType),
                           OptionalField(entry_field::kFileSequenceNumber, "file_sequence_number", kLongType),
                           RequiredField(entry_field::kDataFile, "data_file", data_file)});
}

std::string AvroSchema(const PartitionSpec& spec, const std::vector<Type>& types) {
  // Only the partition record differs between manifests.
  static const std::string kPattern = EntryType("?");
  return std::string(kPattern).replace(kPattern.find('?'), 1, PartitionRecordType(spec, types));
}

Properties Header(const Schema& schema, const PartitionSpec& spec, ManifestContent content) {
  JsonWriter fields;
  WritePartitionFields(spec.fields, fields);
  return {{"schema", EncodeSchema(schema)},
          {"schema-id", std::to_string(schema.id)},
          {"partition-spec", fields.Finish()},
          {"partition-spec-id", std::to_string(spec.id)},
          {"format-version", "2"},
          {"content", content == ManifestContent::kData ? "data" : "deletes"}};
}

template <typename Value>
void WriteMetric(const DataFile& file, std::optional<Value> ColumnMetrics::* metric, avro::Encoder& out) {
  const auto count =
      std::ranges::count_if(file.metrics, [&](const auto& column) { return (column.second.*metric).has_value(); });
  if (!out.Optional(count > 0)) return;
  out.BeginArray(static_cast<size_t>(count));
  for (const auto& [id, metrics] : file.metrics) {
    const std::optional<Value>& value = metrics.*metric;
    if (!value) continue;
    out.Long(id.value);
    if constexpr (std::is_same_v<Value, std::string>) {
      out.Bytes(*value);
    } else {
      out.Long(*value);
    }
  }
  out.EndArray();
}

void WriteDataFile(const DataFile& file, const std::vector<Type>& partition_types, avro::Encoder& out) {
  out.Long(static_cast<int64_t>(file.content));
  out.Bytes(file.path);
  out.Bytes(file.format);
  WritePartition(partition_types, file.partition, out);
  out.Long(file.record_count);
  out.Long(file.size);
  WriteMetric(file, &ColumnMetrics::size, out);
  WriteMetric(file, &ColumnMetrics::value_count, out);
  WriteMetric(file, &ColumnMetrics::null_count, out);
  WriteMetric(file, &ColumnMetrics::nan_count, out);
  WriteMetric(file, &ColumnMetrics::lower_bound, out);
  WriteMetric(file, &ColumnMetrics::upper_bound, out);
  if (out.Optional(!file.split_offsets.empty())) {
    out.BeginArray(file.split_offsets.size());
    for (const int64_t offset : file.split_offsets) out.Long(offset);
    out.EndArray();
  }
  if (out.Optional(!file.equality_ids.empty())) {
    out.BeginArray(file.equality_ids.size());
    for (const FieldId id : file.equality_ids) out.Long(id.value);
    out.EndArray();
  }
  out.OptionalLong(file.sort_order_id);
}

void WriteEntry(const ManifestEntry& entry, const SnapshotStamp& snapshot, const std::vector<Type>& partition_types,
                avro::Encoder& out) {
  out.Long(static_cast<int64_t>(entry.status));
  out.OptionalLong(entry.snapshot_id.value);
  for (const int64_t number : {entry.sequence_number, entry.file_sequence_number}) {
    const bool is_inherited = entry.status == EntryStatus::kAdded && number == snapshot.sequence_number;
    if (out.Optional(!is_inherited)) out.Long(number);
  }
  WriteDataFile(entry.file, partition_types, out);
}

void CheckBelongs(const DataFile& file, const PartitionSpec& spec, ManifestContent content) {
  if ((file.content == FileContent::kData) != (content == ManifestContent::kData)) {
    throw BugError("{} would put data and deletes in one manifest", file.path);
  }
  if (file.partition.size() != spec.fields.size()) {
    throw BugError("{} has {} partition values, and spec {} has {} fields", file.path, file.partition.size(), spec.id,
                   spec.fields.size());
  }
}

void Count(const ManifestEntry& entry, ManifestFile& manifest) {
  switch (entry.status) {
    case EntryStatus::kAdded:
      ++manifest.added_files;
      manifest.added_rows += entry.file.record_count;
      break;
    case EntryStatus::kExisting:
      ++manifest.existing_files;
      manifest.existing_rows += entry.file.record_count;
      break;
    case EntryStatus::kDeleted:
      ++manifest.deleted_files;
      manifest.deleted_rows += entry.file.record_count;
      break;
  }
  if (entry.IsLive()) manifest.min_sequence_number = std::min(manifest.min_sequence_number, entry.sequence_number);
}

/// Deleted entries count too, since readers of a snapshot's changes prune by the same bounds.
FieldSummary Summarize(const std::vector<ManifestEntry>& entries, size_t field, const Type& type) {
  FieldSummary summary{.contains_nan = false};
  const Literal* lowest = nullptr;
  const Literal* highest = nullptr;
  for (const ManifestEntry& entry : entries) {
    const Literal& value = entry.file.partition[field];
    if (IsNull(value)) {
      summary.contains_null = true;
    } else if (type.IsFloating() && std::isnan(std::get<double>(value))) {
      summary.contains_nan = true;
    } else {
      if (lowest == nullptr || std::is_lt(Compare(value, *lowest))) lowest = &value;
      if (highest == nullptr || std::is_gt(Compare(value, *highest))) highest = &value;
    }
  }
  if (lowest != nullptr) summary.lower_bound = ToBytes(type, *lowest);
  if (highest != nullptr) summary.upper_bound = ToBytes(type, *highest);
  return summary;
}

}  // namespace

EncodedManifest EncodeManifest(const std::string& path, const Schema& schema, const PartitionSpec& spec,
                               ManifestContent content, const SnapshotStamp& snapshot,
                               const std::vector<ManifestEntry>& entries) {
  std::vector<Type> types;
  types.reserve(spec.fields.size());
  for (const PartitionField& field : spec.fields)
    types.push_back(ResultType(field.transform, SourceType(field, schema)));

  ManifestFile description{.path = path,
                           .spec_id = spec.id,
                           .content = content,
                           .sequence_number = snapshot.sequence_number,
                           .min_sequence_number = snapshot.sequence_number,
                           .added_snapshot_id = snapshot.id};
  avro::AvroFileWriter file(AvroSchema(spec, types), Header(schema, spec, content));
  for (const ManifestEntry& entry : entries) {
    CheckBelongs(entry.file, spec, content);
    WriteEntry(entry, snapshot, types, file.NextRecord());
    Count(entry, description);
  }
  for (size_t i = 0; i < types.size(); ++i) description.partitions.push_back(Summarize(entries, i, types[i]));
  std::string bytes = file.Finish();
  description.length = std::ssize(bytes);
  return {.bytes = std::move(bytes), .description = std::move(description)};
}

}  // namespace moulin::iceberg
