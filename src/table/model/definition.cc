#include "table/model/definition.h"

#include <algorithm>
#include <bit>

#include "common/error.h"
#include "common/text/text.h"
#include "table/model/limits.h"
#include "table/model/settings.h"

namespace moulin::table {
namespace {

using iceberg::TransformKind;

/// Whether a user's partition term can stand for the table's own bucketing.
bool IsBucketing(const Definition& definition, const PartitionTerm& term) {
  return term.transform.kind == TransformKind::kBucket && term.transform.parameter <= kMostBuckets &&
         std::has_single_bit(static_cast<uint32_t>(term.transform.parameter)) &&
         definition.IsKey(definition.Column(term.column).id);
}

bool IsTimeTransform(const iceberg::Transform& transform) {
  return transform.kind >= TransformKind::kYear && transform.kind <= TransformKind::kHour;
}

}  // namespace

bool Definition::IsKey(FieldId id) const { return std::ranges::find(key, id) != key.end(); }

columnar::Fields Definition::KeyColumns() const {
  columnar::Fields fields;
  for (const FieldId id : key) fields.push_back(Column(id));
  return fields;
}

const iceberg::Field& Definition::Column(FieldId id) const { return columns.at(columnar::IndexOf(columns, id)); }

const iceberg::Field& Definition::Column(std::string_view name) const {
  if (const iceberg::Field* column = iceberg::FindField(columns, name)) return *column;
  std::vector<std::string> names;
  for (const iceberg::Field& column : columns) names.push_back(column.name);
  throw InputError("the table has no column '{}'{}", name, DidYouMean(name, names));
}

bool CanBucket(const iceberg::Field& column) {
  return iceberg::CanTransform({iceberg::TransformKind::kBucket, 2}, column.type);
}

std::optional<FieldId> ChooseBucketKey(const Definition& definition, const std::vector<PartitionTerm>& partitioning) {
  if (const auto named = definition.properties.find(kBucketKeyProperty); named != definition.properties.end()) {
    return definition.Column(Trim(named->second)).id;
  }
  std::set<FieldId> sources;
  for (const PartitionTerm& term : partitioning) {
    const iceberg::Field& column = definition.Column(term.column);
    if (IsBucketing(definition, term) && CanBucket(column)) return column.id;
    sources.insert(column.id);
  }
  std::optional<FieldId> fallback;
  for (const iceberg::Field& column : definition.KeyColumns()) {
    if (!CanBucket(column)) continue;
    if (!sources.contains(column.id)) return column.id;
    if (!fallback) fallback = column.id;
  }
  return fallback;
}

void SetPartitioning(Definition& definition, const std::vector<PartitionTerm>& partitioning) {
  definition.partitioning.clear();
  for (const PartitionTerm& term : partitioning) {
    const iceberg::Field& column = definition.Column(term.column);
    const std::string transform = iceberg::TransformName(term.transform);
    if (column.type.IsNested() || !iceberg::CanTransform(term.transform, column.type)) {
      throw InputError(
          "cannot partition by {} of '{}', whose type is {}; year, month and day take dates and "
          "timestamps, hour takes timestamps, truncate takes integers, decimals, strings and binaries, "
          "and bucket takes all simple types but floats and booleans",
          transform, column.name, iceberg::TypeName(column.type));
    }
    if (IsBucketing(definition, term) && column.id == definition.bucket_key) {
      definition.properties[std::string(kBaseBucketsProperty)] = std::to_string(term.transform.parameter);
      continue;
    }
    for (const iceberg::PartitionField& earlier : definition.partitioning) {
      const bool overlaps = earlier.transform == term.transform ||
                            (IsTimeTransform(earlier.transform) && IsTimeTransform(term.transform));
      if (earlier.source_id == column.id && overlaps) {
        throw InputError("'{}' is partitioned by both {} and {}; keep the finer one", column.name,
                         iceberg::TransformName(earlier.transform), transform);
      }
    }
    definition.partitioning.push_back({.source_id = column.id,
                                       .name = iceberg::DefaultPartitionName(term.transform, column.name),
                                       .transform = term.transform});
    CheckSizeOf(definition);
  }
}

void SetProperties(Definition& definition, const Properties& properties) {
  // Before the loop, whose time grows as their square.
  CheckSizeOf({.properties = properties});
  for (const auto& [given, value] : properties) {
    // No such name is known, but the reason says more than a guess at another would.
    if (given.starts_with("encryption.")) CheckCanHonour(given, value);
    const std::string name = PropertyName(given);
    if (PropertyOr(definition.properties, name) != value) CheckCanHonour(name, value);
    UnsetProperty(definition, name);
    definition.properties[name] = value;
  }
}

void UnsetProperty(Definition& definition, const std::string& name) {
  // A table that another engine made may have properties that we do not know.
  const std::string known = definition.properties.contains(name) ? name : PropertyName(name);
  std::erase_if(definition.properties, [&](const auto& entry) { return EqualsIgnoreCase(entry.first, known); });
}

const iceberg::Field& ExpiryColumn(const Definition& definition) {
  return definition.Column(Trim(PropertyOr(definition.properties, kExpiryFieldProperty)));
}

}  // namespace moulin::table
