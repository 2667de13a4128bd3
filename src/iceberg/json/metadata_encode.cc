#include <algorithm>

#include "common/error.h"
#include "iceberg/json/metadata_json.h"
#include "iceberg/json/schema_json.h"

namespace moulin::iceberg {

void WriteProperties(const Properties& properties, JsonWriter& out) {
  out.BeginObject();
  for (const auto& [key, value] : properties) out.Key(key).String(value);
  out.EndObject();
}

namespace {

constexpr size_t kSpareBytes = 8192;

void WriteSpec(const PartitionSpec& spec, JsonWriter& out) {
  WritePartitionFields(spec.fields, out.BeginObject().Key("spec-id").Number(spec.id).Key("fields"));
  out.EndObject();
}

void WriteSortOrder(const SortOrder& order, JsonWriter& out) {
  out.BeginObject().Key("order-id").Number(order.id).Key("fields").BeginArray();
  for (const SortField& field : order.fields) {
    out.BeginObject().Key("transform").String(TransformName(field.transform));
    out.Key("source-id").Number(field.source_id.value);
    out.Key("direction").String(field.descending ? "desc" : "asc");
    out.Key("null-order").String(field.nulls_first ? "nulls-first" : "nulls-last").EndObject();
  }
  out.EndArray().EndObject();
}

void WriteSnapshot(const SnapshotPtr& snapshot, JsonWriter& out) {
  out.BeginObject().Key("sequence-number").Number(snapshot->sequence_number);
  out.Key("snapshot-id").Number(snapshot->id.value);
  if (const auto& parent = snapshot->parent_id) out.Key("parent-snapshot-id").Number(parent->value);
  out.Key("timestamp-ms").Number(snapshot->timestamp);
  // A snapshot from v1 may have none, and readers accept that sooner than one without an operation.
  if (!snapshot->summary.empty()) WriteProperties(snapshot->summary, out.Key("summary"));
  out.Key("manifest-list").String(snapshot->manifest_list);
  if (const auto& schema_id = snapshot->schema_id) out.Key("schema-id").Number(*schema_id);
  out.EndObject();
}

void WriteRefs(const TableMetadata& metadata, JsonWriter& out) {
  out.BeginObject();
  for (const auto& [name, ref] : metadata.refs) {
    if (name == kMainBranch && ref.snapshot_id != metadata.current_snapshot_id) {
      throw BugError("the main branch of the table at {} is not at its current snapshot", metadata.location);
    }
    out.Key(name).BeginObject().Key("snapshot-id").Number(ref.snapshot_id.value);
    out.Key("type").String(ref.is_tag ? "tag" : "branch");
    if (ref.min_snapshots_to_keep) out.Key("min-snapshots-to-keep").Number(*ref.min_snapshots_to_keep);
    if (ref.max_snapshot_age) out.Key("max-snapshot-age-ms").Number(*ref.max_snapshot_age);
    if (ref.max_ref_age) out.Key("max-ref-age-ms").Number(*ref.max_ref_age);
    out.EndObject();
  }
  out.EndObject();
}

void WriteSnapshotLogEntry(const SnapshotLogEntry& entry, JsonWriter& out) {
  out.BeginObject().Key("timestamp-ms").Number(entry.timestamp);
  out.Key("snapshot-id").Number(entry.snapshot_id.value).EndObject();
}

void WriteMetadataLogEntry(const MetadataLogEntry& entry, JsonWriter& out) {
  out.BeginObject().Key("timestamp-ms").Number(entry.timestamp).Key("metadata-file").String(entry.path).EndObject();
}

template <typename Item>
void WriteEach(const std::vector<Item>& items, void (*write)(const Item&, JsonWriter&), JsonWriter& out) {
  out.BeginArray();
  for (const Item& item : items) write(item, out);
  out.EndArray();
}

}  // namespace

EncodedSnapshots EncodeSnapshots(const TableMetadata& metadata, const EncodedSnapshots* earlier) {
  const EncodedSnapshots none;
  const EncodedSnapshots& known = earlier != nullptr ? *earlier : none;
  EncodedSnapshots encoded{.snapshots = metadata.snapshots};
  encoded.text.reserve(known.text.size() + kSpareBytes);
  // Versions keep their snapshots in the same order.
  auto next = known.snapshots.begin();
  for (const SnapshotPtr& snapshot : metadata.snapshots) {
    next = std::find(next, known.snapshots.end(), snapshot);
    if (next == known.snapshots.end()) {
      JsonWriter out;
      WriteSnapshot(snapshot, out);
      encoded.text += out.Finish() + ',';
    } else {
      const size_t number = next - known.snapshots.begin();
      const size_t start = number == 0 ? 0 : known.ends[number - 1];
      encoded.text.append(known.text, start, known.ends[number] - start);
    }
    encoded.ends.push_back(encoded.text.size());
  }
  return encoded;
}

std::string EncodeMetadata(const TableMetadata& metadata) {
  return EncodeMetadata(metadata, EncodeSnapshots(metadata, nullptr));
}

std::string EncodeMetadata(const TableMetadata& metadata, const EncodedSnapshots& snapshots) {
  constexpr size_t kBytesPerLogEntry = 80;
  JsonWriter out(snapshots.text.size() + (metadata.snapshot_log.size() * kBytesPerLogEntry) + kSpareBytes);
  out.BeginObject().Key("format-version").Number(2);
  out.Key("table-uuid").String(metadata.uuid);
  out.Key("location").String(metadata.location);
  out.Key("last-sequence-number").Number(metadata.last_sequence_number);
  out.Key("last-updated-ms").Number(metadata.last_updated);
  out.Key("last-column-id").Number(metadata.last_column_id.value);
  out.Key("current-schema-id").Number(metadata.current_schema_id);
  WriteEach(metadata.schemas, WriteSchema, out.Key("schemas"));
  out.Key("default-spec-id").Number(metadata.default_spec_id);
  WriteEach(metadata.specs, WriteSpec, out.Key("partition-specs"));
  out.Key("last-partition-id").Number(metadata.last_partition_id.value);
  out.Key("default-sort-order-id").Number(metadata.default_sort_order_id);
  WriteEach(metadata.sort_orders, WriteSortOrder, out.Key("sort-orders"));
  WriteProperties(metadata.properties, out.Key("properties"));
  // Java's spelling of "none" in v2, so the one that every reader has met.
  out.Key("current-snapshot-id").Number(metadata.current_snapshot_id.value_or(SnapshotId(-1)).value);
  WriteRefs(metadata, out.Key("refs"));
  const std::string_view listed = snapshots.text;
  out.Key("snapshots").BeginArray().Raw(listed.substr(0, listed.rfind(','))).EndArray();
  WriteEach(metadata.snapshot_log, WriteSnapshotLogEntry, out.Key("snapshot-log"));
  WriteEach(metadata.metadata_log, WriteMetadataLogEntry, out.Key("metadata-log"));
  for (const auto& [key, json] : metadata.other_keys) out.Key(key).Raw(json);
  return out.EndObject().Finish();
}

}  // namespace moulin::iceberg
