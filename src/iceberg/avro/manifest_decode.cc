#include <type_traits>
#include <utility>

#include "common/error.h"
#include "common/text/text.h"
#include "iceberg/avro/avro_file.h"
#include "iceberg/avro/manifest_fields.h"
#include "iceberg/avro/partition_avro.h"
#include "iceberg/limits.h"
#include "iceberg/manifest.h"

namespace moulin::iceberg {
namespace {

using avro::Decoder;
using avro::Node;

template <typename Value>
void ReadMetric(Decoder& in, const Node& map, MapFieldIds ids, std::optional<Value> ColumnMetrics::* metric,
                DataFile& file) {
  in.Array(map, [&](const Node& pair) {
    FieldId column;
    std::optional<Value> value;
    in.Record(pair, {ids.key}, [&](int32_t id, const Node& type) {
      if (id == ids.key) {
        column = FieldId(in.Int(type));
      } else if (id != ids.value) {
        in.Skip(type);
      } else if constexpr (std::is_same_v<Value, std::string>) {
        value = in.Bytes(type);
      } else if (const int64_t count = in.Long(type); count >= 0 && count <= kMaxInFile) {
        // Any other is unknown, as the -1 of old writers is.
        value = count;
      }
    });
    file.metrics[column].*metric = std::move(value);
  });
}

void ReadFileField(Decoder& in, int32_t id, const Node& type, FixedLayout layout, DataFile& file) {
  switch (id) {
    case file_field::kContent:
      file.content = in.Choice(type, FileContent::kEqualityDeletes);
      break;
    case file_field::kPath:
      file.path = in.Bytes(type);
      break;
    case file_field::kFormat:
      file.format = Upper(in.Bytes(type));
      break;
    case file_field::kPartition:
      file.partition = ReadPartition(in, type, layout);
      break;
    case file_field::kRecordCount:
      file.record_count = in.Count(type, kMaxInFile, "a file's record count");
      break;
    case file_field::kSize:
      file.size = in.Count(type, kMaxInFile, "a file's size");
      break;
    case file_field::kColumnSizes.map:
      ReadMetric(in, type, file_field::kColumnSizes, &ColumnMetrics::size, file);
      break;
    case file_field::kValueCounts.map:
      ReadMetric(in, type, file_field::kValueCounts, &ColumnMetrics::value_count, file);
      break;
    case file_field::kNullCounts.map:
      ReadMetric(in, type, file_field::kNullCounts, &ColumnMetrics::null_count, file);
      break;
    case file_field::kNanCounts.map:
      ReadMetric(in, type, file_field::kNanCounts, &ColumnMetrics::nan_count, file);
      break;
    case file_field::kLowerBounds.map:
      ReadMetric(in, type, file_field::kLowerBounds, &ColumnMetrics::lower_bound, file);
      break;
    case file_field::kUpperBounds.map:
      ReadMetric(in, type, file_field::kUpperBounds, &ColumnMetrics::upper_bound, file);
      break;
    case file_field::kSplitOffsets:
      in.Array(type, [&](const Node& item) { file.split_offsets.push_back(in.Long(item)); });
      break;
    case file_field::kEqualityIds:
      in.Array(type, [&](const Node& item) { file.equality_ids.emplace_back(in.Int(item)); });
      break;
    case file_field::kSortOrderId:
      file.sort_order_id = in.Int(type);
      break;
    default:
      in.Skip(type);
  }
}

DataFile ReadDataFile(Decoder& in, const Node& record, const ManifestFile& manifest, FixedLayout layout) {
  DataFile file{.spec_id = manifest.spec_id};
  in.Record(record, {file_field::kPath, file_field::kFormat, file_field::kRecordCount, file_field::kSize},
            [&](int32_t id, const Node& type) { ReadFileField(in, id, type, layout, file); });
  if ((file.content == FileContent::kData) != (manifest.content == ManifestContent::kData)) {
    throw CorruptError("it and its manifest list disagree on whether {} holds data or deletes", file.path);
  }
  return file;
}

ManifestEntry ReadEntry(Decoder& in, const Node& record, const ManifestFile& manifest, FixedLayout layout) {
  ManifestEntry entry{.snapshot_id = manifest.added_snapshot_id};
  std::optional<int64_t> sequence_number;
  std::optional<int64_t> file_sequence_number;
  in.Record(record, {entry_field::kStatus, entry_field::kDataFile}, [&](int32_t id, const Node& type) {
    switch (id) {
      case entry_field::kStatus:
        entry.status = in.Choice(type, EntryStatus::kDeleted);
        break;
      case entry_field::kSnapshotId:
        entry.snapshot_id = SnapshotId(in.Long(type));
        break;
      case entry_field::kSequenceNumber:
        sequence_number = in.Count(type, kMaxSequenceNumber, "a sequence number");
        break;
      case entry_field::kFileSequenceNumber:
        file_sequence_number = in.Count(type, kMaxSequenceNumber, "a sequence number");
        break;
      case entry_field::kDataFile:
        entry.file = ReadDataFile(in, type, manifest, layout);
        break;
      default:
        in.Skip(type);
    }
  });

  // A guess at a live file's data sequence number could revive deleted rows. The other numbers decide nothing, and
  // early v2 writers left them out. A v1 manifest has sequence number 0, and so have all its files.
  if (!sequence_number && entry.status == EntryStatus::kExisting && manifest.sequence_number != 0) {
    throw CorruptError("the existing file {} has no sequence number", entry.file.path);
  }
  entry.sequence_number = sequence_number.value_or(manifest.sequence_number);
  entry.file_sequence_number = file_sequence_number.value_or(
      entry.status == EntryStatus::kAdded ? manifest.sequence_number : entry.sequence_number);
  return entry;
}

std::vector<ManifestEntry> ReadEntries(const ManifestFile& manifest, std::string_view bytes, FixedLayout layout) {
  std::vector<ManifestEntry> entries;
  avro::ReadRecords(
      bytes, [&](Decoder& in, const Node& record) { entries.push_back(ReadEntry(in, record, manifest, layout)); });
  // Either sign alone is met in sound tables: v1 may lack the counts, and tools that move a table leave old lengths.
  const int64_t listed = int64_t{manifest.added_files} + manifest.existing_files + manifest.deleted_files;
  if (std::ssize(bytes) < manifest.length && std::ssize(entries) < listed) {
    throw CorruptError("it is cut short, at {} of {} bytes", bytes.size(), manifest.length);
  }
  return entries;
}

}  // namespace

std::vector<ManifestEntry> DecodeManifest(const ManifestFile& description, std::string_view bytes) {
  // Nothing in the header tells the layouts apart, but the wrong one loses its place in the record.
  std::string first_failure;
  for (const FixedLayout layout : {FixedLayout::kAsDeclared, FixedLayout::kAfterLength}) {
    try {
      return ReadEntries(description, bytes, layout);
    } catch (const CorruptError& error) {
      if (first_failure.empty()) first_failure = error.what();
    }
  }
  throw CorruptError("cannot read the manifest {}: {}", description.path, first_failure);
}

}  // namespace moulin::iceberg
