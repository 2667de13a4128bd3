#include "common/error.h"
#include "iceberg/avro/avro_file.h"
#include "iceberg/avro/manifest_fields.h"
#include "iceberg/limits.h"
#include "iceberg/manifest.h"

namespace moulin::iceberg {
namespace {

using avro::Decoder;
using avro::kBooleanType;
using avro::kBytesType;
using avro::kIntType;
using avro::kLongType;
using avro::Node;
using avro::OptionalField;
using avro::RequiredField;

std::string ManifestFileType() {
  const std::string summary =
      avro::RecordType("r508", {RequiredField(list_field::kContainsNull, "contains_null", kBooleanType),
                                OptionalField(list_field::kContainsNan, "contains_nan", kBooleanType),
                                OptionalField(list_field::kLowerBound, "lower_bound", kBytesType),
                                OptionalField(list_field::kUpperBound, "upper_bound", kBytesType)});
  return avro::RecordType(
      "manifest_file",
      {RequiredField(list_field::kPath, "manifest_path", avro::kStringType),
       RequiredField(list_field::kLength, "manifest_length", kLongType),
       RequiredField(list_field::kSpecId, "partition_spec_id", kIntType),
       RequiredField(list_field::kContent, "content", kIntType),
       RequiredField(list_field::kSequenceNumber, "sequence_number", kLongType),
       RequiredField(list_field::kMinSequenceNumber, "min_sequence_number", kLongType),
       RequiredField(list_field::kAddedSnapshotId, "added_snapshot_id", kLongType),
       RequiredField(list_field::kAddedFiles, "added_files_count", kIntType),
       RequiredField(list_field::kExistingFiles, "existing_files_count", kIntType),
       RequiredField(list_field::kDeletedFiles, "deleted_files_count", kIntType),
       RequiredField(list_field::kAddedRows, "added_rows_count", kLongType),
       RequiredField(list_field::kExistingRows, "existing_rows_count", kLongType),
       RequiredField(list_field::kDeletedRows, "deleted_rows_count", kLongType),
       OptionalField(list_field::kPartitions, "partitions", avro::ListType(list_field::kSummary, summary))});
}

void WriteSummary(const FieldSummary& summary, avro::Encoder& out) {
  out.Bool(summary.contains_null);
  out.Optional(summary.contains_nan.has_value());
  if (summary.contains_nan.has_value()) out.Bool(*summary.contains_nan);
  out.OptionalBytes(summary.lower_bound);
  out.OptionalBytes(summary.upper_bound);
}

void WriteManifestFile(const ManifestFile& manifest, avro::Encoder& out) {
  out.Bytes(manifest.path);
  out.Long(manifest.length);
  out.Long(manifest.spec_id);
  out.Long(static_cast<int64_t>(manifest.content));
  out.Long(manifest.sequence_number);
  out.Long(manifest.min_sequence_number);
  out.Long(manifest.added_snapshot_id.value);
  out.Long(manifest.added_files);
  out.Long(manifest.existing_files);
  out.Long(manifest.deleted_files);
  out.Long(manifest.added_rows);
  out.Long(manifest.existing_rows);
  out.Long(manifest.deleted_rows);
  // Another writer may have left a partitioned manifest without summaries. Java indexes into an empty list of them,
  // but takes null as "unknown".
  if (!out.Optional(!manifest.partitions.empty())) return;
  out.BeginArray(manifest.partitions.size());
  for (const FieldSummary& summary : manifest.partitions) WriteSummary(summary, out);
  out.EndArray();
}

FieldSummary ReadSummary(Decoder& in, const Node& record) {
  FieldSummary summary;
  in.Record(record, {list_field::kContainsNull}, [&](int32_t id, const Node& type) {
    switch (id) {
      case list_field::kContainsNull:
        summary.contains_null = in.Bool(type);
        break;
      case list_field::kContainsNan:
        summary.contains_nan = in.Bool(type);
        break;
      case list_field::kLowerBound:
        summary.lower_bound = in.Bytes(type);
        break;
      case list_field::kUpperBound:
        summary.upper_bound = in.Bytes(type);
        break;
      default:
        in.Skip(type);
    }
  });
  return summary;
}

int32_t ReadFileCount(Decoder& in, const Node& type) {
  return static_cast<int32_t>(in.Count(type, INT32_MAX / 4, "a manifest's count of files"));
}

int64_t ReadRowCount(Decoder& in, const Node& type) {
  return in.Count(type, kMaxInManifest, "a manifest's count of rows");
}

void ReadManifestField(Decoder& in, int32_t id, const Node& type, ManifestFile& manifest) {
  switch (id) {
    case list_field::kPath:
      manifest.path = in.Bytes(type);
      break;
    case list_field::kLength:
      manifest.length = in.Count(type, kMaxInFile, "a manifest's length");
      break;
    case list_field::kSpecId:
      manifest.spec_id = in.Int(type);
      break;
    case list_field::kContent:
      manifest.content = in.Choice(type, ManifestContent::kDeletes);
      break;
    case list_field::kSequenceNumber:
      manifest.sequence_number = in.Count(type, kMaxSequenceNumber, "a sequence number");
      break;
    case list_field::kMinSequenceNumber:
      manifest.min_sequence_number = in.Count(type, kMaxSequenceNumber, "a sequence number");
      break;
    case list_field::kAddedSnapshotId:
      manifest.added_snapshot_id = SnapshotId(in.Long(type));
      break;
    case list_field::kAddedFiles:
      manifest.added_files = ReadFileCount(in, type);
      break;
    case list_field::kExistingFiles:
      manifest.existing_files = ReadFileCount(in, type);
      break;
    case list_field::kDeletedFiles:
      manifest.deleted_files = ReadFileCount(in, type);
      break;
    case list_field::kAddedRows:
      manifest.added_rows = ReadRowCount(in, type);
      break;
    case list_field::kExistingRows:
      manifest.existing_rows = ReadRowCount(in, type);
      break;
    case list_field::kDeletedRows:
      manifest.deleted_rows = ReadRowCount(in, type);
      break;
    case list_field::kPartitions:
      in.Array(type, [&](const Node& item) { manifest.partitions.push_back(ReadSummary(in, item)); });
      break;
    default:
      in.Skip(type);
  }
}

ManifestFile ReadManifestFile(Decoder& in, const Node& record) {
  // A count that v1 leaves out has to be taken as above zero, or the manifest would be passed over as empty.
  ManifestFile manifest{.added_files = 1,
                        .existing_files = 1,
                        .deleted_files = 1,
                        .added_rows = 1,
                        .existing_rows = 1,
                        .deleted_rows = 1};
  in.Record(record, {list_field::kPath, list_field::kLength, list_field::kSpecId},
            [&](int32_t id, const Node& type) { ReadManifestField(in, id, type, manifest); });
  return manifest;
}

}  // namespace

std::string EncodeManifestList(const SnapshotStamp& snapshot, const std::vector<ManifestFile>& manifests) {
  static const std::string kSchema = ManifestFileType();
  avro::AvroFileWriter file(
      kSchema, {{"snapshot-id", std::to_string(snapshot.id.value)},
                {"parent-snapshot-id", snapshot.parent_id ? std::to_string(snapshot.parent_id->value) : "null"},
                {"sequence-number", std::to_string(snapshot.sequence_number)},
                {"format-version", "2"}});
  for (const ManifestFile& manifest : manifests) WriteManifestFile(manifest, file.NextRecord());
  return file.Finish();
}

std::vector<ManifestFile> DecodeManifestList(const std::string& path, std::string_view bytes) {
  try {
    std::vector<ManifestFile> manifests;
    avro::ReadRecords(bytes,
                      [&](Decoder& in, const Node& record) { manifests.push_back(ReadManifestFile(in, record)); });
    return manifests;
  } catch (const CorruptError& error) {
    throw CorruptError("cannot read the manifest list {}: {}", path, error.what());
  }
}

}  // namespace moulin::iceberg
