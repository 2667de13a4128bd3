#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.h"
#include "common/ids.h"
#include "common/text/properties.h"
#include "iceberg/partition.h"
#include "iceberg/schema.h"

namespace moulin::iceberg {

struct Snapshot {
  SnapshotId id;
  std::optional<SnapshotId> parent_id;
  int64_t sequence_number = 0;
  Millis timestamp = 0;
  std::string manifest_list;
  Properties summary;  ///< With "operation".
  std::optional<int> schema_id;

  bool operator==(const Snapshot&) const = default;
};

/// Snapshots never change, so each version of a table's metadata shares them with the version before.
using SnapshotPtr = std::shared_ptr<const Snapshot>;

/// The ref that names the current snapshot.
inline constexpr const char* kMainBranch = "main";

struct SnapshotRef {
  SnapshotId snapshot_id;
  bool is_tag = false;
  std::optional<int> min_snapshots_to_keep;
  std::optional<Millis> max_snapshot_age;
  std::optional<Millis> max_ref_age;

  bool operator==(const SnapshotRef&) const = default;
};

struct SortField {
  FieldId source_id;
  Transform transform;
  bool descending = false;
  bool nulls_first = true;

  bool operator==(const SortField&) const = default;
};

struct SortOrder {
  int id = 0;
  std::vector<SortField> fields;

  bool operator==(const SortOrder&) const = default;
};

struct SnapshotLogEntry {
  Millis timestamp = 0;
  SnapshotId snapshot_id;

  bool operator==(const SnapshotLogEntry&) const = default;
};

struct MetadataLogEntry {
  Millis timestamp = 0;
  std::string path;

  bool operator==(const MetadataLogEntry&) const = default;
};

/// The content of a metadata.json file.
struct TableMetadata {
  int format_version = 2;
  std::string uuid;
  std::string location;
  int64_t last_sequence_number = 0;
  Millis last_updated = 0;
  FieldId last_column_id;
  std::vector<Schema> schemas;
  int current_schema_id = 0;
  std::vector<PartitionSpec> specs;
  int default_spec_id = 0;
  FieldId last_partition_id{kFirstPartitionFieldId.value - 1};
  std::vector<SortOrder> sort_orders = {SortOrder{}};
  int default_sort_order_id = 0;
  Properties properties;
  std::optional<SnapshotId> current_snapshot_id;
  std::vector<SnapshotPtr> snapshots;  ///< In the order in which they were added.
  std::map<std::string, SnapshotRef> refs;
  std::vector<SnapshotLogEntry> snapshot_log;
  std::vector<MetadataLogEntry> metadata_log;
  /// The JSON text of every other top-level key, such as "statistics", which is written back as it came.
  std::map<std::string, std::string> other_keys;

  /// These throw CorruptError if the id is not there.
  const Schema& SchemaById(int id) const;
  const PartitionSpec& SpecById(int id) const;
  const Schema& CurrentSchema() const { return SchemaById(current_schema_id); }
  const PartitionSpec& DefaultSpec() const { return SpecById(default_spec_id); }

  /// Null if there is none.
  SnapshotPtr SnapshotById(SnapshotId id) const;
  SnapshotPtr CurrentSnapshot() const;

  /// The newest schema that has every source column of `spec`. Throws CorruptError if none has.
  const Schema& SchemaForSpec(const PartitionSpec& spec) const;

  /// Makes `snapshot` the head of the main branch, and moves the sequence number and the snapshot log with it.
  void AddSnapshot(Snapshot snapshot);
  /// Moves all dates that are later than `time` to just before it, in their order.
  void DateNoLaterThan(Millis time);

  /// Drops snapshots that no ref names, and cuts the snapshot log as the spec requires.
  void RemoveSnapshots(const std::vector<SnapshotId>& ids);

  /// Makes these fields and identifiers the current schema, under the id of an equal earlier schema or a new one.
  /// Raises last_column_id to the highest id in it.
  void SetCurrentSchema(Schema schema);

  /// Makes these fields the default spec, under the id of an equal earlier spec or a new one. Their field ids are
  /// ignored: a field takes the id and name that its source and transform had in an earlier spec, or else a new id,
  /// and a name that no other partition field of any spec, and no column other than its identity source, has.
  void SetDefaultSpec(std::vector<PartitionField> fields);
};

/// Always format version 2. Cheap enough to call on every commit of a table with a thousand snapshots.
std::string EncodeMetadata(const TableMetadata& metadata);

/// Reads format version 1 or 2. Throws CorruptError, naming `path`, for anything else.
TableMetadata DecodeMetadata(const std::string& path, std::string_view json);

/// A schema as it stands in metadata and in a manifest's header. Decoding throws CorruptError.
std::string EncodeSchema(const Schema& schema);
Schema DecodeSchema(std::string_view json);

}  // namespace moulin::iceberg
