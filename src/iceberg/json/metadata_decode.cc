#include <algorithm>
#include <array>
#include <unordered_map>

#include "common/compression.h"
#include "common/error.h"
#include "common/text/text.h"
#include "iceberg/json/metadata_json.h"
#include "iceberg/json/schema_json.h"
#include "iceberg/limits.h"
#include "iceberg/metadata_check.h"
#include "iceberg/ref_retention.h"

namespace moulin::iceberg {
namespace {

constexpr auto kKnownKeys = std::to_array<std::string_view>({"format-version",
                                                             "table-uuid",
                                                             "location",
                                                             "last-sequence-number",
                                                             "last-updated-ms",
                                                             "last-column-id",
                                                             "schema",
                                                             "schemas",
                                                             "current-schema-id",
                                                             "partition-spec",
                                                             "partition-specs",
                                                             "default-spec-id",
                                                             "last-partition-id",
                                                             "sort-orders",
                                                             "default-sort-order-id",
                                                             "properties",
                                                             "current-snapshot-id",
                                                             "refs",
                                                             "snapshots",
                                                             "snapshot-log",
                                                             "metadata-log"});

/// Whether the value is the word `yes` rather than the word `no`.
bool ReadEither(const JsonValue& json, std::string_view yes, std::string_view no) {
  if (EqualsIgnoreCase(json.String(), yes)) return true;
  if (EqualsIgnoreCase(json.String(), no)) return false;
  throw CorruptError("'{}' is '{}', not '{}' or '{}'", json.Key(), json.String(), yes, no);
}

std::optional<SnapshotId> FindSnapshotId(const JsonValue& json, std::string_view key) {
  const int64_t id = json.FindLong(key).value_or(-1);
  return id == -1 ? std::nullopt : std::optional(SnapshotId(id));
}

}  // namespace

Properties ReadProperties(const std::optional<JsonValue>& json) {
  Properties properties;
  if (!json) return properties;
  for (const JsonValue& member : json->Members())
    properties.emplace_hint(properties.end(), member.Key(), member.String());
  return properties;
}

Snapshot ReadSnapshot(const JsonValue& json) {
  return {.id = SnapshotId(json.Get("snapshot-id").Long()),
          .parent_id = FindSnapshotId(json, "parent-snapshot-id"),
          .sequence_number = json.FindLong("sequence-number").value_or(0),
          .timestamp = json.Get("timestamp-ms").Long(),
          .manifest_list = json.Get("manifest-list").String(),
          .summary = ReadProperties(json.Find("summary")),
          .schema_id = json.FindInt("schema-id")};
}

SnapshotRef ReadRef(const JsonValue& json) {
  return {.snapshot_id = SnapshotId(json.Get("snapshot-id").Long()),
          .is_tag = ReadEither(json.Get("type"), "tag", "branch"),
          .min_snapshots_to_keep = json.FindInt("min-snapshots-to-keep"),
          .max_snapshot_age = json.FindLong("max-snapshot-age-ms"),
          .max_ref_age = json.FindLong("max-ref-age-ms")};
}

SortOrder ReadSortOrder(const JsonValue& json) {
  SortOrder order{.id = json.Get("order-id").Int()};
  for (const JsonValue& field : json.Get("fields").Items()) {
    order.fields.push_back({.source_id = FieldId(field.Get("source-id").Int()),
                            .transform = ParseTransform(field.Get("transform").String()),
                            .descending = ReadEither(field.Get("direction"), "desc", "asc"),
                            .nulls_first = ReadEither(field.Get("null-order"), "nulls-first", "nulls-last")});
  }
  return order;
}

namespace {

/// Whether to read a key that v2 requires and v1 may lack.
bool ShouldRead(const JsonValue& json, const TableMetadata& table, std::string_view key) {
  return table.format_version > 1 || json.Find(key).has_value();
}

/// A counter that lags would hand out an id again, and a new column would read an old one's values.
void RaiseLastColumnId(const std::vector<Field>& fields, TableMetadata& table) {
  for (const Field& field : fields) {
    table.last_column_id = std::max(table.last_column_id, field.id);
    RaiseLastColumnId(field.type.fields, table);
  }
}

void ReadSchemas(const JsonValue& json, TableMetadata& table) {
  table.last_column_id = FieldId(json.Get("last-column-id").Int());
  if (ShouldRead(json, table, "schemas")) {
    for (const JsonValue& schema : json.Get("schemas").Items()) table.schemas.push_back(ReadSchema(schema));
    table.current_schema_id = json.Get("current-schema-id").Int();
  } else {
    table.current_schema_id = table.schemas.emplace_back(ReadSchema(json.Get("schema"))).id;
  }
  for (const Schema& schema : table.schemas) RaiseLastColumnId(schema.fields, table);
}

void ReadSpecs(const JsonValue& json, TableMetadata& table) {
  if (ShouldRead(json, table, "partition-specs")) {
    for (const JsonValue& spec : json.Get("partition-specs").Items()) {
      table.specs.push_back({.id = spec.Get("spec-id").Int(), .fields = ReadPartitionFields(spec.Get("fields"))});
    }
    table.default_spec_id = json.Get("default-spec-id").Int();
  } else {
    table.specs.push_back({.fields = ReadPartitionFields(json.Get("partition-spec"))});
  }
  if (ShouldRead(json, table, "last-partition-id"))
    table.last_partition_id = FieldId(json.Get("last-partition-id").Int());
  for (const PartitionSpec& spec : table.specs) {
    for (const PartitionField& field : spec.fields)
      table.last_partition_id = std::max(table.last_partition_id, field.field_id);
  }
}

void ReadSortOrders(const JsonValue& json, TableMetadata& table) {
  if (!ShouldRead(json, table, "sort-orders")) return;
  table.sort_orders.clear();
  for (const JsonValue& order : json.Get("sort-orders").Items()) table.sort_orders.push_back(ReadSortOrder(order));
  table.default_sort_order_id = json.Get("default-sort-order-id").Int();
}

void ReadHistory(const JsonValue& json, const TableMetadata* earlier, TableMetadata& table) {
  std::unordered_map<int64_t, SnapshotPtr> known;
  if (earlier != nullptr) {
    for (const SnapshotPtr& snapshot : earlier->snapshots) known.emplace(snapshot->id.value, snapshot);
  }
  for (const JsonValue& snapshot : json.FindItems("snapshots")) {
    const auto same = known.find(snapshot.Get("snapshot-id").Long());
    const bool shared = same != known.end() && same->second->manifest_list == snapshot.Get("manifest-list").String() &&
                        same->second->timestamp == snapshot.Get("timestamp-ms").Long() &&
                        WrittenAt(*same->second) <= table.last_updated;
    table.snapshots.push_back(shared ? same->second : std::make_shared<const Snapshot>(ReadSnapshot(snapshot)));
    table.last_sequence_number = std::max(table.last_sequence_number, table.snapshots.back()->sequence_number);
  }
  if (const std::optional<JsonValue> refs = json.Find("refs")) {
    for (const JsonValue& ref : refs->Members()) table.refs.emplace(ref.Key(), ReadRef(ref));
  }
  table.current_snapshot_id = FindSnapshotId(json, "current-snapshot-id");
  if (table.current_snapshot_id)
    table.refs.emplace(kMainBranch, SnapshotRef{.snapshot_id = *table.current_snapshot_id});
  for (const JsonValue& entry : json.FindItems("snapshot-log")) {
    table.snapshot_log.push_back(
        {.timestamp = entry.Get("timestamp-ms").Long(), .snapshot_id = SnapshotId(entry.Get("snapshot-id").Long())});
  }
  for (const JsonValue& entry : json.FindItems("metadata-log")) {
    table.metadata_log.push_back(
        {.timestamp = entry.Get("timestamp-ms").Long(), .path = entry.Get("metadata-file").String()});
  }
}

TableMetadata ReadMetadata(const JsonValue& json, const TableMetadata* earlier) {
  TableMetadata table{.format_version = json.Get("format-version").Int()};
  if (table.format_version != 1 && table.format_version != 2) {
    throw CorruptError("it has format version {}, and only 1 and 2 are supported", table.format_version);
  }
  if (ShouldRead(json, table, "table-uuid")) table.uuid = json.Get("table-uuid").String();
  if (ShouldRead(json, table, "last-sequence-number"))
    table.last_sequence_number = json.Get("last-sequence-number").Long();
  table.location = json.Get("location").String();
  table.last_updated = json.Get("last-updated-ms").Long();
  table.properties = ReadProperties(json.Find("properties"));
  ReadSchemas(json, table);
  ReadSpecs(json, table);
  ReadSortOrders(json, table);
  ReadHistory(json, earlier, table);
  for (const JsonValue& member : json.Members()) {
    if (std::ranges::find(kKnownKeys, member.Key()) == kKnownKeys.end())
      table.other_keys.emplace(member.Key(), member.Text());
  }
  CheckMetadata(table);
  return table;
}

}  // namespace

TableMetadata DecodeMetadata(const std::string& path, std::string_view json) {
  return DecodeNextMetadata(path, json, nullptr);
}

TableMetadata DecodeNextMetadata(const std::string& path, std::string_view json, const TableMetadata* earlier) {
  try {
    if (!IsGzip(json)) return ReadMetadata(JsonValue::Parse(json), earlier);
    const size_t limit = std::min(ExpansionLimit(json.size()), kMaxUnpacked);
    return ReadMetadata(JsonValue::Parse(Decompress(Codec::kGzip, json, limit)), earlier);
  } catch (const CorruptError& error) {
    throw CorruptError("cannot read the table metadata {}: {}", path, error.what());
  }
}

}  // namespace moulin::iceberg
