#include "iceberg/json/table_update.h"

#include <algorithm>
#include <functional>

#include "common/error.h"
#include "common/text/text.h"
#include "iceberg/json/metadata_json.h"
#include "iceberg/json/schema_json.h"
#include "iceberg/metadata_check.h"

namespace moulin::iceberg {
namespace {

constexpr const char* kStatistics = "statistics";
constexpr const char* kPartitionStatistics = "partition-statistics";

void CheckRef(const JsonValue& requirement, const TableMetadata& table) {
  const std::string name = requirement.Get("ref").String();
  const auto ref = table.refs.find(name);
  const auto actual = ref == table.refs.end() ? std::nullopt : std::optional(ref->second.snapshot_id.value);
  const auto expected = requirement.FindLong("snapshot-id");
  if (actual == expected) return;
  const auto place = [](std::optional<int64_t> id) { return id ? Formatted("at snapshot {}", *id) : "absent"; };
  throw ConflictError("requirement failed: {} is {}, not {}", name, place(actual), place(expected));
}

void CheckRequirement(const JsonValue& requirement, const TableMetadata* table) {
  const std::string type = requirement.Get("type").String();
  if (type == "assert-create") {
    if (table != nullptr) throw ConflictError("requirement failed: the table already exists");
    return;
  }
  if (table == nullptr) throw CorruptError("a commit that creates a table cannot require {}", type);
  if (type == "assert-ref-snapshot-id") return CheckRef(requirement, *table);
  if (type == "assert-table-uuid") {
    if (EqualsIgnoreCase(requirement.Get("uuid").String(), table->uuid)) return;
    throw ConflictError("requirement failed: the table has been replaced by one whose UUID is {}", table->uuid);
  }
  for (const auto& [key, actual] : {std::pair<std::string, int>{"last-assigned-field-id", table->last_column_id.value},
                                    {"current-schema-id", table->current_schema_id},
                                    {"last-assigned-partition-id", table->last_partition_id.value},
                                    {"default-spec-id", table->default_spec_id},
                                    {"default-sort-order-id", table->default_sort_order_id}}) {
    if (type != "assert-" + key) continue;
    const int expected = requirement.Get(key).Int();
    if (actual != expected) throw ConflictError("requirement failed: {} is {}, not {}", key, actual, expected);
    return;
  }
  throw CorruptError("'{}' is not a requirement", type);
}

/// The ids that a commit's new schemas, specs or sort orders got, by those that it calls them. The last is also -1.
class NewIds {
 public:
  void Note(int given, int assigned) { assigned_[given] = assigned_[-1] = assigned; }

  template <typename Item>
  int Find(const JsonValue& id, const std::vector<Item>& items) const {
    if (const auto found = assigned_.find(id.Int()); found != assigned_.end()) return found->second;
    if (std::ranges::count(items, id.Int(), &Item::id) == 0) throw InputError("{} {} is unknown", id.Key(), id.Int());
    return id.Int();
  }

 private:
  std::map<int, int> assigned_;
};

/// Adds a spec or a sort order, unless one has its fields. Returns the id.
template <typename Item>
int FindOrAdd(std::vector<Item>& items, Item item) {
  item.id = 0;
  for (const Item& earlier : items) {
    if (earlier.fields == item.fields) return earlier.id;
    item.id = std::max(item.id, earlier.id + 1);
  }
  return items.emplace_back(std::move(item)).id;
}

template <typename Item>
void RemoveUnused(std::vector<Item>& items, const JsonValue& ids, int in_use) {
  for (const JsonValue& id : ids.Items()) {
    if (id.Int() == in_use) throw InputError("{} names {}, which is in use", ids.Key(), in_use);
    std::erase_if(items, [&](const Item& item) { return item.id == id.Int(); });
  }
}

class Updater {
 public:
  Updater(TableMetadata& table, Millis now) : table_(table), now_(now) {}

  void Apply(const JsonValue& update) {
    const std::string action = update.Get("action").String();
    if (!OnLayout(action, update) && !OnHistory(action, update) && !OnStatistics(action, update) &&
        !OnTable(action, update)) {
      throw CorruptError("'{}' is not an update of an Iceberg v2 table", action);
    }
  }

 private:
  // Each of these returns whether the action is one of its own.

  bool OnTable(const std::string& action, const JsonValue& update) {
    if (action == "assign-uuid") {
      table_.uuid = update.Get("uuid").String();
    } else if (action == "upgrade-format-version") {
      const int version = update.Get("format-version").Int();
      if (version != 2) throw InputError("tables here have format version 2, not {}", version);
    } else if (action == "set-location") {
      table_.location = update.Get("location").String();
    } else if (action == "set-properties") {
      for (const auto& [name, value] : ReadProperties(update.Get("updates"))) table_.properties[name] = value;
    } else if (action == "remove-properties") {
      for (const JsonValue& name : update.Get("removals").Items()) table_.properties.erase(name.String());
    } else {
      return false;
    }
    return true;
  }

  bool OnLayout(const std::string& action, const JsonValue& update) {
    if (action == "add-schema") {
      const int current = table_.current_schema_id;
      const Schema schema = ReadSchema(update.Get("schema"));
      table_.SetCurrentSchema(schema);
      schemas_.Note(schema.id, std::exchange(table_.current_schema_id, current));
    } else if (action == "set-current-schema") {
      table_.current_schema_id = schemas_.Find(update.Get("schema-id"), table_.schemas);
    } else if (action == "remove-schemas") {
      RemoveUnused(table_.schemas, update.Get("schema-ids"), table_.current_schema_id);
    } else if (action == "add-spec") {
      const JsonValue spec = update.Get("spec");
      const std::vector<PartitionField> fields = ReadPartitionFields(spec.Get("fields"));
      for (const PartitionField& field : fields) {
        table_.last_partition_id = std::max(table_.last_partition_id, field.field_id);
      }
      specs_.Note(spec.FindInt("spec-id").value_or(-1), FindOrAdd(table_.specs, {.fields = fields}));
    } else if (action == "set-default-spec") {
      table_.default_spec_id = specs_.Find(update.Get("spec-id"), table_.specs);
    } else if (action == "remove-partition-specs") {
      RemoveUnused(table_.specs, update.Get("spec-ids"), table_.default_spec_id);
    } else if (action == "add-sort-order") {
      const SortOrder order = ReadSortOrder(update.Get("sort-order"));
      // Zero is the id of no order, and of nothing else.
      if (std::ranges::count(table_.sort_orders, SortOrder()) == 0) table_.sort_orders.emplace_back();
      orders_.Note(order.id, FindOrAdd(table_.sort_orders, order));
    } else if (action == "set-default-sort-order") {
      table_.default_sort_order_id = orders_.Find(update.Get("sort-order-id"), table_.sort_orders);
    } else {
      return false;
    }
    return true;
  }

  bool OnHistory(const std::string& action, const JsonValue& update) {
    if (action == "add-snapshot") {
      AddSnapshot(ReadSnapshot(update.Get("snapshot")));
    } else if (action == "set-snapshot-ref") {
      SetRef(update.Get("ref-name").String(), ReadRef(update));
    } else if (action == "remove-snapshot-ref") {
      const std::string name = update.Get("ref-name").String();
      table_.refs.erase(name);
      if (name == kMainBranch) table_.current_snapshot_id.reset();
    } else if (action == "remove-snapshots") {
      std::vector<SnapshotId> ids;
      for (const JsonValue& id : update.Get("snapshot-ids").Items()) ids.emplace_back(id.Long());
      table_.RemoveSnapshots(ids);
      for (const SnapshotId id : ids) {
        if (table_.SnapshotById(id)) continue;
        for (const char* key : {kStatistics, kPartitionStatistics}) PutStatistics(key, id.value, std::nullopt);
      }
    } else {
      return false;
    }
    return true;
  }

  bool OnStatistics(const std::string& action, const JsonValue& update) {
    for (const std::string key : {kStatistics, kPartitionStatistics}) {
      if (action == "remove-" + key) {
        PutStatistics(key, update.Get("snapshot-id").Long(), std::nullopt);
        return true;
      }
      if (action == "set-" + key) {
        const JsonValue file = update.Get(key);
        // Readers refuse the whole table for an entry that lacks one of these.
        file.Get("statistics-path").String();
        file.Get("file-size-in-bytes").Long();
        if (key == kStatistics) {
          file.Get("file-footer-size-in-bytes").Long();
          file.Get("blob-metadata").Items();
        }
        PutStatistics(key, file.Get("snapshot-id").Long(), file);
        return true;
      }
    }
    return false;
  }

  void AddSnapshot(Snapshot snapshot) {
    if (snapshot.id.value < 0) throw InputError("a snapshot's id cannot be negative");
    if (table_.SnapshotById(snapshot.id)) throw InputError("the table already has snapshot {}", snapshot.id.value);
    if (snapshot.parent_id && snapshot.sequence_number <= table_.last_sequence_number) {
      throw ConflictError("snapshot {} has sequence number {}, but the table's last is {}", snapshot.id.value,
                          snapshot.sequence_number, table_.last_sequence_number);
    }
    table_.last_sequence_number = std::max(table_.last_sequence_number, snapshot.sequence_number);
    table_.snapshots.push_back(std::make_shared<const Snapshot>(std::move(snapshot)));
  }

  void SetRef(const std::string& name, const SnapshotRef& ref) {
    if (!table_.SnapshotById(ref.snapshot_id)) {
      throw InputError("'{}' cannot be set to snapshot {}, which the table does not have", name, ref.snapshot_id.value);
    }
    table_.refs[name] = ref;
    if (name != kMainBranch) return;
    if (ref.is_tag) throw InputError("main is a branch, and cannot be a tag");
    if (std::exchange(table_.current_snapshot_id, ref.snapshot_id) == ref.snapshot_id) return;
    table_.snapshot_log.push_back({std::max(now_, table_.last_updated), ref.snapshot_id});
  }

  /// A snapshot has at most one file of each kind.
  void PutStatistics(const std::string& key, int64_t snapshot, const std::optional<JsonValue>& file) {
    const auto old = table_.other_keys.find(key);
    if (old == table_.other_keys.end() && !file) return;
    JsonWriter out;
    out.BeginArray();
    for (const JsonValue& other : JsonValue::Parse(old == table_.other_keys.end() ? "[]" : old->second).Items()) {
      if (other.Get("snapshot-id").Long() != snapshot) out.Raw(other.Text());
    }
    if (file) out.Raw(file->Text());
    table_.other_keys[key] = out.EndArray().Finish();
  }

  TableMetadata& table_;
  Millis now_;
  NewIds schemas_;
  NewIds specs_;
  NewIds orders_;
};

}  // namespace

void CheckRequirements(const std::vector<JsonValue>& requirements, const TableMetadata* table) {
  for (const JsonValue& requirement : requirements) CheckRequirement(requirement, table);
}

TableMetadata Updated(TableMetadata table, const std::vector<JsonValue>& updates, Millis now) {
  Updater updater(table, now);
  for (const JsonValue& update : updates) updater.Apply(update);
  CheckMetadata(table);
  return table;
}

}  // namespace moulin::iceberg
