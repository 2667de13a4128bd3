#include "table/lake/table.h"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "common/error.h"
#include "common/text/text.h"
#include "iceberg/ref_retention.h"
#include "table/model/change_columns.h"
#include "table/model/index.h"

namespace moulin::table {
namespace {

constexpr std::string_view kOwnPrefix = "moulin.";
constexpr std::string_view kChosenPrefix = "moulin.auto.";
constexpr std::string_view kKeyProperty = "moulin.primary-key";
constexpr std::string_view kBucketKeyIdProperty = "moulin.bucket-key";
constexpr std::string_view kJsonProperty = "moulin.json-columns";
constexpr std::string_view kInferredProperty = "moulin.inferred-numbers";
constexpr std::string_view kOwnerProperty = "moulin.owner";
constexpr std::string_view kColumnEpochProperty = "moulin.column-epoch";
constexpr std::string_view kEpochProperty = "moulin.binlog-epoch";
constexpr std::string_view kRepartitionedProperty = "moulin.repartitioned-after";
constexpr std::string_view kDefaultPrefix = "moulin.default.";

std::vector<FieldId> ParseIds(std::string_view text) {
  std::vector<FieldId> ids;
  for (const std::string& id : Split(text, ',')) ids.emplace_back(ParseNumber("a field id", id, 0, INT32_MAX));
  return ids;
}

template <typename Ids>
void PutIds(Properties& properties, std::string_view name, const Ids& ids) {
  std::vector<std::string> texts;
  texts.reserve(ids.size());
  for (const FieldId id : ids) texts.push_back(std::to_string(id.value));
  if (!texts.empty()) properties[std::string(name)] = Join(texts, ",");
}

Definition DefinitionFrom(const iceberg::TableMetadata& base) {
  Definition definition{.columns = base.CurrentSchema().fields,
                        .last_column_id = base.last_column_id,
                        .key = ParseIds(PropertyOr(base.properties, kKeyProperty)),
                        .partitioning = base.DefaultSpec().fields};
  for (const FieldId id : ParseIds(PropertyOr(base.properties, kBucketKeyIdProperty))) {
    definition.bucket_key = id;
    definition.partitioning.pop_back();
  }
  for (const FieldId id : ParseIds(PropertyOr(base.properties, kJsonProperty))) definition.json.insert(id);
  for (const FieldId id : ParseIds(PropertyOr(base.properties, kInferredProperty)))
    definition.inferred_numbers.insert(id);
  definition.owner = ObjectId(ParseInteger(PropertyOr(base.properties, kOwnerProperty)).value_or(0));
  definition.column_epoch = ParseInteger(PropertyOr(base.properties, kColumnEpochProperty)).value_or(0);
  for (const auto& [name, value] : base.properties) {
    if (name.starts_with(kDefaultPrefix))
      definition.defaults[ParseIds(name.substr(kDefaultPrefix.size())).at(0)] = value;
    if (!name.starts_with(kOwnPrefix)) definition.properties[name] = value;
  }
  return definition;
}

std::vector<iceberg::PartitionField> WithBucket(std::vector<iceberg::PartitionField> fields,
                                                const Definition& definition, int buckets) {
  if (!definition.bucket_key) return fields;
  const iceberg::Transform bucket{iceberg::TransformKind::kBucket, buckets};
  fields.push_back({.source_id = *definition.bucket_key,
                    .name = iceberg::DefaultPartitionName(bucket, definition.Column(*definition.bucket_key).name),
                    .transform = bucket});
  return fields;
}

Settings SettingsOf(const Definition& definition, const MetadataPtr& base) {
  Settings settings = Settings::From(definition.properties);
  if (base->properties.contains(kGrownBucketsProperty) && !definition.properties.contains(kBaseBucketsProperty)) {
    settings.base_buckets = static_cast<int>(
        ParseNumber(kGrownBucketsProperty, PropertyOr(base->properties, kGrownBucketsProperty), 1, kMostBuckets));
  }
  return settings;
}

iceberg::TableMetadata NewStore(const std::string& location, Millis now) {
  return {.uuid = NewUuid(), .location = location, .last_updated = now};
}

void CheckPartitionNames(const iceberg::TableMetadata& store) {
  for (const iceberg::PartitionSpec& spec : store.specs) {
    for (const iceberg::PartitionField& field : spec.fields) {
      for (const iceberg::Field& column : store.CurrentSchema().fields) {
        if (column.name == field.name && column.id != field.source_id) {
          throw InputError("'{}' is the name of one of the table's partition fields; choose another", column.name);
        }
      }
    }
  }
}

/// Those of indexes, statistics, archive files and what maintenance chose, which are no part of the definition. An
/// index goes with its column.
Properties MaintenanceProperties(const iceberg::TableMetadata& base, const Definition& definition) {
  Properties kept;
  for (const Index& index : IndexesOf(base)) {
    const size_t place = columnar::IndexOf(definition.columns, index.column);
    if (place == definition.columns.size() || definition.columns[place].type.IsNested()) continue;
    kept[index.Property()] = index.Encode();
  }
  if (const auto drift = base.properties.find(kDriftProperty); drift != base.properties.end()) kept.insert(*drift);
  for (const auto& property : base.properties) {
    if (property.first.starts_with(kChosenPrefix) || property.first.starts_with(kArchivePrefix)) kept.insert(property);
  }
  return kept;
}

MetadataPtr RedefinedBase(iceberg::TableMetadata base, const Definition& definition, const Settings& settings,
                          int64_t binlog_epoch) {
  iceberg::Schema schema{.fields = definition.columns, .identifier_field_ids = definition.key};
  // Iceberg does not let a float identify a row.
  if (std::ranges::any_of(definition.KeyColumns(), [](const auto& column) { return column.type.IsFloating(); })) {
    schema.identifier_field_ids.clear();
  }
  if (!definition.HasKey() && !base.schemas.empty()) {
    // Another engine's identifier fields, by which it upserts, stay for as long as they can.
    const std::vector<FieldId>& ids = base.CurrentSchema().identifier_field_ids;
    const auto identifies = [&](FieldId id) {
      const iceberg::Field* field = iceberg::FindField(definition.columns, id);
      return field != nullptr && field->required;
    };
    if (std::ranges::all_of(ids, identifies)) schema.identifier_field_ids = ids;
  }
  base.SetCurrentSchema(std::move(schema));
  base.last_column_id = std::max(base.last_column_id, definition.last_column_id);
  base.SetDefaultSpec(WithBucket(definition.partitioning, definition, settings.base_buckets));
  CheckPartitionNames(base);
  // Otherwise the sort order is another engine's to set.
  if (definition.properties.contains(kSortOrderProperty) || base.properties.contains(kSortOrderProperty)) {
    RecordSortOrder(base, OrderOf(definition, base.properties));
  }
  const Properties maintenance = MaintenanceProperties(base, definition);
  base.properties = definition.properties;
  base.properties.insert(maintenance.begin(), maintenance.end());
  base.properties.erase("format-version");
  if (binlog_epoch > 0) base.properties.emplace(kEpochProperty, std::to_string(binlog_epoch));
  PutIds(base.properties, kKeyProperty, definition.key);
  PutIds(base.properties, kJsonProperty, definition.json);
  PutIds(base.properties, kInferredProperty, definition.inferred_numbers);
  if (definition.owner != ObjectId()) base.properties.emplace(kOwnerProperty, std::to_string(definition.owner.value));
  if (definition.column_epoch > 0)
    base.properties.emplace(kColumnEpochProperty, std::to_string(definition.column_epoch));
  if (definition.bucket_key) PutIds(base.properties, kBucketKeyIdProperty, std::array{*definition.bucket_key});
  for (const auto& [id, sql] : definition.defaults) base.properties[Formatted("{}{}", kDefaultPrefix, id.value)] = sql;
  return std::make_shared<iceberg::TableMetadata>(std::move(base));
}

MetadataPtr RedefinedLog(iceberg::TableMetadata store, const Definition& definition, const columnar::Fields& own,
                         const std::vector<iceberg::PartitionField>& partitioning) {
  columnar::Fields columns = definition.columns;
  const bool always_keyed = !store.properties.contains(kKeyedAfterProperty);
  for (iceberg::Field& column : columns) column.required = always_keyed && definition.IsKey(column.id);
  columns = WithChangeColumns(std::move(columns));
  columnar::AddMissing(columns, own);
  store.SetCurrentSchema({.fields = std::move(columns)});
  store.SetDefaultSpec(partitioning);
  CheckPartitionNames(store);
  return std::make_shared<iceberg::TableMetadata>(std::move(store));
}

std::string FolderName(const std::string& name) {
  constexpr size_t kLongest = 64;
  std::string safe = name.substr(0, kLongest);
  std::ranges::replace_if(safe, [](unsigned char c) { return std::isalnum(c) == 0 || c > 127; }, '_');
  return safe;
}

Table WithStores(const catalog::TableRecord& record, std::array<MetadataPtr, 3> stores, const Definition& definition,
                 const std::string& folder, Millis now) {
  auto& [base, change, binlog] = stores;
  const MetadataPtr old_base = base;
  if (!base) {
    iceberg::TableMetadata store = NewStore(folder + "/base", now);
    // Partitions divide the rows already, and each bucket of each would be a file. Buckets double as they fill.
    if (definition.bucket_key && !definition.partitioning.empty() &&
        !definition.properties.contains(kBaseBucketsProperty)) {
      store.properties.emplace(kGrownBucketsProperty, "1");
    }
    base = std::make_shared<iceberg::TableMetadata>(std::move(store));
  }
  const Settings settings = SettingsOf(definition, base);
  const int64_t epoch =
      ParseInteger(PropertyOr(base->properties, kEpochProperty)).value_or(0) + (settings.row_binlog && !binlog ? 1 : 0);
  base = RedefinedBase(*base, definition, settings, epoch);
  const bool repartitioned = old_base && DefinitionFrom(*old_base).partitioning != DefinitionFrom(*base).partitioning;
  const bool gains_key = definition.HasKey() && !change && record.last_txn > TxnId();
  const std::string last_txn = std::to_string(record.last_txn.value);
  if (definition.HasKey()) {
    iceberg::TableMetadata store = change ? *change : NewStore(folder + "/change", now);
    if (gains_key) store.properties.emplace(kTrimmedProperty, last_txn);
    change = RedefinedLog(std::move(store), definition, {HintField(), CommitTimeField()},
                          WithBucket({}, definition, settings.change_buckets));
  }
  if (settings.row_binlog) {
    // A binlog that is turned off and on again gets a folder of its own, as the old one's is deleted whole.
    iceberg::TableMetadata store = binlog ? *binlog : NewStore(Formatted("{}/binlog-{}", folder, epoch), now);
    store.properties.try_emplace(std::string(kTrimmedProperty), last_txn);
    if (binlog && repartitioned) store.properties[std::string(kRepartitionedProperty)] = last_txn;
    if (binlog && gains_key) store.properties.emplace(kKeyedAfterProperty, last_txn);
    binlog = RedefinedLog(std::move(store), definition, {UnitField()}, {});
  } else {
    binlog = nullptr;
  }
  return TableFrom(record, std::move(stores));
}

}  // namespace

TxnId Table::TrimmedThrough(Store store) const {
  return TxnId(ParseInteger(PropertyOr(Metadata(store)->properties, kTrimmedProperty)).value_or(0));
}

TxnId Table::LoggedThrough() const {
  const std::string logged = HasBinlog() ? PropertyOr(Metadata(Store::kBinlog)->properties, kLoggedProperty) : "";
  return std::max(record.watermark, TxnId(ParseInteger(logged).value_or(0)));
}

int64_t Table::BinlogEpoch() const {
  return HasBinlog() ? ParseInteger(PropertyOr(Base().properties, kEpochProperty)).value_or(0) : 0;
}

TxnId Table::RepartitionedAfter() const {
  return TxnId(ParseInteger(PropertyOr(Metadata(Store::kBinlog)->properties, kRepartitionedProperty)).value_or(0));
}

std::string& MetadataLocation(catalog::TableRecord& record, Store store) {
  if (store == Store::kBase) return record.base_metadata;
  return store == Store::kChange ? record.change_metadata : record.binlog_metadata;
}

Table TableFrom(catalog::TableRecord record, std::array<MetadataPtr, 3> stores) {
  Table table{std::move(record), std::move(stores)};
  table.definition = DefinitionFrom(table.Base());
  table.settings = SettingsOf(table.definition, table.Metadata(Store::kBase));
  table.rules = MergeRules::From(table.definition);
  return table;
}

Table NewTable(const catalog::Name& name, const Definition& definition, const std::string& warehouse, Millis now,
               ObjectId id) {
  const std::string folder =
      Formatted("{}/{}/{}-{:016x}", warehouse, FolderName(name.db), FolderName(name.name), id.value);
  return WithStores({.id = id, .name = name, .created_at = now}, {}, definition, folder, now);
}

Table Redefined(const Table& table, const Definition& definition) {
  const std::string& base = table.Base().location;
  return WithStores(table.record, table.stores, definition, base.substr(0, base.rfind('/')), table.Base().last_updated);
}

std::string FolderOf(const catalog::TableRecord& record) {
  return record.base_metadata.substr(0, record.base_metadata.rfind("/base/metadata/"));
}

int64_t SummaryNumber(const iceberg::SnapshotPtr& snapshot, std::string_view key) {
  return snapshot ? ParseInteger(PropertyOr(snapshot->summary, key)).value_or(0) : 0;
}

bool KeepsRows(const iceberg::Snapshot& snapshot) { return PropertyOr(snapshot.summary, "operation") == "replace"; }

SnapshotId RowsSnapshotOf(const iceberg::TableMetadata& base, iceberg::SnapshotPtr snapshot) {
  while (snapshot && KeepsRows(*snapshot)) {
    if (snapshot->summary.contains(kRowsOfSummary)) return SnapshotId(SummaryNumber(snapshot, kRowsOfSummary));
    iceberg::SnapshotPtr parent = snapshot->parent_id ? base.SnapshotById(*snapshot->parent_id) : nullptr;
    if (!parent) break;
    snapshot = std::move(parent);
  }
  return snapshot ? snapshot->id : SnapshotId();
}

RowOrder OrderOf(const Table& table) { return OrderOf(table.definition, table.Base().properties); }

std::optional<Millis> IdleFrom(const Table& table) {
  if (!table.definition.HasKey() || table.HasPendingChanges()) return std::nullopt;
  constexpr Millis kRest = 4 * kSecond;
  constexpr Millis kRestForAFile = 10;
  const int64_t files = SummaryNumber(table.Base().CurrentSnapshot(), "total-data-files");
  for (const iceberg::SnapshotPtr& snapshot : table.Base().snapshots | std::views::reverse) {
    if (KeepsRows(*snapshot)) continue;
    return iceberg::WrittenAt(*snapshot) + kRest + (files * kRestForAFile);
  }
  return table.record.created_at;
}

TxnId KeyedAfter(const Table& table) {
  return TxnId(ParseInteger(PropertyOr(table.Metadata(Store::kBinlog)->properties, kKeyedAfterProperty)).value_or(0));
}

}  // namespace moulin::table
