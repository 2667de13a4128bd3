#include "table/lake/validation.h"

#include <set>

#include "common/error.h"
#include "common/text/text.h"
#include "table/merge/merge_rules.h"
#include "table/model/change_columns.h"
#include "table/model/limits.h"
#include "table/model/row_order.h"
#include "table/model/settings.h"

namespace moulin::table {
namespace {

using iceberg::TypeId;

void ValidateNames(const columnar::Fields& fields) {
  std::set<std::string> seen;
  for (const iceberg::Field& field : fields) {
    if (field.name.empty()) throw InputError("a column needs a name");
    if (!seen.insert(Lower(field.name)).second) {
      throw InputError("there are two columns named '{}'; rename one", field.name);
    }
    ValidateNames(field.type.fields);
  }
}

void ValidateBucketKey(const Definition& definition) {
  const auto named = definition.properties.find(kBucketKeyProperty);
  if (named == definition.properties.end()) return;
  const iceberg::Field& column = definition.Column(Trim(named->second));
  if (!definition.IsKey(column.id) || !CanBucket(column)) {
    throw InputError("bucket-key must be a column of the primary key that is no float or boolean, and '{}' is not",
                     column.name);
  }
  if (column.id != definition.bucket_key) {
    throw InputError("bucket-key is fixed when a table is created; copy the rows to a new table to change it");
  }
}

void CheckDataExpiry(const Definition& definition) {
  const Settings settings = Settings::From(definition.properties);
  const bool has_field = definition.properties.contains(kExpiryFieldProperty);
  if (settings.data_expiry_enabled && (!has_field || settings.data_retention <= 0)) {
    throw InputError("data-expire.enabled needs {} and a {} such as 90d", kExpiryFieldProperty, kRetentionProperty);
  }
  if (!has_field) return;
  const iceberg::Field& column = ExpiryColumn(definition);
  const TypeId type = column.type.id;
  if (type == TypeId::kDate || type == TypeId::kTimestamp || type == TypeId::kTimestampTz) return;
  // Seconds that were taken for milliseconds would expire every row.
  if (type == TypeId::kLong && definition.properties.contains(kNumberFormatProperty)) return;
  throw InputError("{} must be a date, a timestamp, or a BIGINT with {} set to TIMESTAMP_MS or TIMESTAMP_S; '{}' is {}",
                   kExpiryFieldProperty, kNumberFormatProperty, column.name, iceberg::TypeName(column.type));
}

}  // namespace

Definition CompleteDefinition(Definition definition, const std::vector<std::string>& key,
                              const std::vector<PartitionTerm>& partitioning, const Properties& properties) {
  CheckSizeOf(definition);
  for (const std::string& name : key) {
    const iceberg::Field& column = definition.Column(name);
    if (definition.IsKey(column.id)) throw InputError("the primary key names '{}' twice", name);
    if (column.type.IsNested()) {
      throw InputError("the key column '{}' cannot be a struct, list or map; use columns of simple types", name);
    }
    definition.key.push_back(column.id);
    definition.columns[columnar::IndexOf(definition.columns, column.id)].required = true;
  }
  SetProperties(definition, properties);
  definition.bucket_key = ChooseBucketKey(definition, partitioning);
  const int buckets_asked = Settings::From(definition.properties).base_buckets;
  const bool asked = definition.properties.contains(kBaseBucketsProperty);
  SetPartitioning(definition, partitioning);
  if (asked && Settings::From(definition.properties).base_buckets != buckets_asked) {
    throw InputError("PARTITIONED BY and {} give different bucket counts; keep one of them", kBaseBucketsProperty);
  }
  Validate(definition);
  return definition;
}

void Validate(const Definition& definition) {
  if (definition.columns.empty()) throw InputError("a table needs at least one column");
  CheckSizeOf(definition);
  ValidateNames(definition.columns);
  const bool has_changes = definition.HasKey() || Settings::From(definition.properties).row_binlog;
  for (const iceberg::Field& column : definition.columns) {
    if (has_changes && IsReservedColumn(column.name)) {
      throw InputError("a table with a key or a binlog cannot have a column named {}, which its changes use; rename it",
                       column.name);
    }
    if (definition.IsKey(column.id) && !column.required) {
      throw InputError("the key column '{}' must stay NOT NULL", column.name);
    }
  }
  ValidateBucketKey(definition);
  MergeRules::From(definition);
  OrderOf(definition);
  CheckDataExpiry(definition);
}

}  // namespace moulin::table
