#include "iceberg/metadata.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "common/error.h"
#include "common/text/text.h"
#include "iceberg/ref_retention.h"

namespace moulin::iceberg {
namespace {

FieldId HighestId(const std::vector<Field>& fields) {
  FieldId highest;
  for (const Field& field : fields) highest = std::max({highest, field.id, HighestId(field.type.fields)});
  return highest;
}

/// Adds a schema or a spec under a new id, unless one that `is_equal` is there already. Returns the id.
template <typename Item, typename Predicate>
int FindOrAdd(std::vector<Item>& items, Item item, Predicate is_equal) {
  item.id = 0;
  for (const Item& earlier : items) {
    if (is_equal(earlier, item)) return earlier.id;
    item.id = std::max(item.id, earlier.id + 1);
  }
  return items.emplace_back(std::move(item)).id;
}

const PartitionField* FindEquivalent(const std::vector<PartitionField>& fields, const PartitionField& field) {
  const auto found = std::ranges::find_if(fields, [&](const PartitionField& other) {
    return other.source_id == field.source_id && other.transform == field.transform;
  });
  return found == fields.end() ? nullptr : &*found;
}

const PartitionField* FindEquivalent(const std::vector<PartitionSpec>& specs, const PartitionField& field) {
  for (const PartitionSpec& spec : std::views::reverse(specs)) {
    if (const PartitionField* found = FindEquivalent(spec.fields, field)) return found;
  }
  return nullptr;
}

/// A name for the new `field`, which joins `siblings` in a new spec of the table.
std::string FreeName(const TableMetadata& table, const std::vector<PartitionField>& siblings,
                     const PartitionField& field) {
  std::set<std::string> taken;
  for (const PartitionSpec& spec : table.specs) {
    for (const PartitionField& other : spec.fields) taken.insert(Lower(other.name));
  }
  for (const PartitionField& other : siblings) taken.insert(Lower(other.name));
  const std::vector<Field>& columns = table.CurrentSchema().fields;
  for (const Field& column : columns) {
    const bool is_identity_source = field.transform.kind == TransformKind::kIdentity && column.id == field.source_id;
    if (!is_identity_source) taken.insert(Lower(column.name));
  }

  const Field* source = FindField(columns, field.source_id);
  const std::string wanted =
      field.name.empty() && source != nullptr ? DefaultPartitionName(field.transform, source->name) : field.name;
  std::string name = wanted;
  for (int attempt = 2; taken.contains(Lower(name)); ++attempt) name = Formatted("{}_{}", wanted, attempt);
  return name;
}

}  // namespace

const Schema& TableMetadata::SchemaById(int id) const {
  const auto found = std::ranges::find(schemas, id, &Schema::id);
  if (found == schemas.end()) throw CorruptError("the table at {} has no schema {}", location, id);
  return *found;
}

const PartitionSpec& TableMetadata::SpecById(int id) const {
  const auto found = std::ranges::find(specs, id, &PartitionSpec::id);
  if (found == specs.end()) throw CorruptError("the table at {} has no partition spec {}", location, id);
  return *found;
}

SnapshotPtr TableMetadata::SnapshotById(SnapshotId id) const {
  // Recent snapshots are asked for most.
  for (const SnapshotPtr& snapshot : std::views::reverse(snapshots)) {
    if (snapshot->id == id) return snapshot;
  }
  return nullptr;
}

SnapshotPtr TableMetadata::CurrentSnapshot() const {
  return current_snapshot_id ? SnapshotById(*current_snapshot_id) : nullptr;
}

const Schema& TableMetadata::SchemaForSpec(const PartitionSpec& spec) const {
  const auto has_sources = [&](const Schema& schema) {
    return std::ranges::all_of(
        spec.fields, [&](const PartitionField& field) { return FindField(schema.fields, field.source_id) != nullptr; });
  };
  // A schema that came back into use keeps its old place in the list.
  if (has_sources(CurrentSchema())) return CurrentSchema();
  for (const Schema& schema : std::views::reverse(schemas)) {
    if (has_sources(schema)) return schema;
  }
  throw CorruptError("no schema of the table at {} has the source columns of partition spec {}", location, spec.id);
}

void TableMetadata::DateNoLaterThan(Millis time) {
  last_updated = std::min(last_updated, time);
  for (MetadataLogEntry& entry : metadata_log) entry.timestamp = std::min(entry.timestamp, time);
  // Each keeps a date of its own, by which other engines tell them apart.
  Millis latest = time;
  for (SnapshotPtr& snapshot : std::views::reverse(snapshots)) {
    if (std::max(snapshot->timestamp, WrittenAt(*snapshot)) < latest--) continue;
    Snapshot earlier = *snapshot;
    earlier.timestamp = std::min(earlier.timestamp, latest);
    if (earlier.summary.contains(kWrittenAtSummary)) earlier.summary[kWrittenAtSummary] = std::to_string(latest);
    snapshot = std::make_shared<const Snapshot>(std::move(earlier));
  }
  latest = time;
  for (SnapshotLogEntry& entry : std::views::reverse(snapshot_log))
    entry.timestamp = std::min(entry.timestamp, --latest);
}

void TableMetadata::AddSnapshot(Snapshot snapshot) {
  // Java refuses a table whose log runs backwards or ends after its last update, as it would if the clock were set
  // back.
  const Millis logged =
      snapshot_log.empty() ? snapshot.timestamp : std::max(snapshot.timestamp, snapshot_log.back().timestamp);
  snapshot_log.push_back({.timestamp = logged, .snapshot_id = snapshot.id});
  last_updated = std::max(last_updated, logged);
  last_sequence_number = std::max(last_sequence_number, snapshot.sequence_number);
  current_snapshot_id = snapshot.id;
  refs[kMainBranch].snapshot_id = snapshot.id;
  snapshots.push_back(std::make_shared<const Snapshot>(std::move(snapshot)));
}

void TableMetadata::RemoveSnapshots(const std::vector<SnapshotId>& ids) {
  std::set<SnapshotId> removed(ids.begin(), ids.end());
  for (const auto& [name, ref] : refs) removed.erase(ref.snapshot_id);
  if (current_snapshot_id) removed.erase(*current_snapshot_id);
  std::erase_if(snapshots, [&](const SnapshotPtr& snapshot) { return removed.contains(snapshot->id); });

  // With a gap in the log, a time inside the gap would resolve to the wrong snapshot.
  const auto last_removed =
      std::find_if(snapshot_log.rbegin(), snapshot_log.rend(),
                   [&](const SnapshotLogEntry& entry) { return removed.contains(entry.snapshot_id); });
  snapshot_log.erase(snapshot_log.begin(), last_removed.base());
}

void TableMetadata::SetCurrentSchema(Schema schema) {
  last_column_id = std::max(last_column_id, HighestId(schema.fields));
  current_schema_id = FindOrAdd(schemas, std::move(schema), [](const Schema& a, const Schema& b) {
    return a.fields == b.fields && a.identifier_field_ids == b.identifier_field_ids;
  });
}

void TableMetadata::SetDefaultSpec(std::vector<PartitionField> fields) {
  PartitionSpec spec;
  FieldId last_id = last_partition_id;
  for (PartitionField& field : fields) {
    if (FindEquivalent(spec.fields, field) != nullptr) {
      throw InputError("the partition field '{}' repeats an earlier one; list it once", field.name);
    }
    if (const PartitionField* earlier = FindEquivalent(specs, field)) {
      field = *earlier;
    } else {
      last_id = last_id.Next();
      field.field_id = last_id;
      field.name = FreeName(*this, spec.fields, field);
    }
    spec.fields.push_back(std::move(field));
  }
  last_partition_id = last_id;
  default_spec_id = FindOrAdd(specs, std::move(spec),
                              [](const PartitionSpec& a, const PartitionSpec& b) { return a.fields == b.fields; });
}

}  // namespace moulin::iceberg
