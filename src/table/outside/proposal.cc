#include "table/outside/proposal.h"

#include <algorithm>

#include "common/error.h"
#include "table/lake/alter.h"
#include "table/lake/validation.h"
#include "table/outside/own_folder.h"

namespace moulin::table {
namespace {

bool IsOwnProperty(const std::pair<const std::string, std::string>& property) {
  return property.first.starts_with("moulin.");
}

const iceberg::Field& TopLevel(const columnar::Fields& columns, FieldId id, std::string_view use) {
  const size_t index = columnar::IndexOf(columns, id);
  if (index == columns.size()) throw InputError("{} must be a top-level column, which field {} is not", use, id.value);
  return columns[index];
}

std::vector<PartitionTerm> TermsOf(const iceberg::PartitionSpec& spec, const columnar::Fields& columns) {
  std::vector<PartitionTerm> terms;
  terms.reserve(spec.fields.size());
  for (const iceberg::PartitionField& field : spec.fields) {
    terms.push_back({TopLevel(columns, field.source_id, "a partition's source").name, field.transform});
  }
  return terms;
}

void TakePartitionNames(Definition& definition, const iceberg::PartitionSpec& spec) {
  for (iceberg::PartitionField& ours : definition.partitioning) {
    for (const iceberg::PartitionField& theirs : spec.fields) {
      if (theirs.source_id == ours.source_id && theirs.transform == ours.transform) ours.name = theirs.name;
    }
  }
}

/// `before` and `after` are the table's columns, or if `nested` the fields of one of them.
void CheckEvolution(const columnar::Fields& before, const columnar::Fields& after, FieldId last_id, bool nested) {
  for (const iceberg::Field& field : after) {
    const size_t index = columnar::IndexOf(before, field.id);
    const iceberg::Field* was = index < before.size() ? &before[index] : nullptr;
    if (was == nullptr && field.id <= last_id) {
      throw InputError("'{}' takes field id {}, which the table has used before", field.name, field.id.value);
    }
    if (nested && field.required && (was == nullptr || !was->required)) {
      throw InputError("the nested field '{}' cannot become required; let it be optional", field.name);
    }
    if (was == nullptr) continue;
    if (field.type.IsNested() ? field.type.id != was->type.id : !iceberg::CanPromote(was->type, field.type)) {
      throw InputError("cannot change '{}' from {} to {}: a type can only widen", field.name,
                       iceberg::TypeName(was->type), iceberg::TypeName(field.type));
    }
    CheckEvolution(was->type.fields, field.type.fields, last_id, true);
  }
}

void TakeColumns(Definition& definition, const columnar::Fields& columns) {
  for (const iceberg::Field& was : columnar::Fields(definition.columns)) {
    const size_t index = columnar::IndexOf(columns, was.id);
    const bool dropped = index == columns.size();
    if (dropped || columns[index].type.id != iceberg::TypeId::kString) definition.json.erase(was.id);
    if (dropped) definition.defaults.erase(was.id);
    // Only a table with a key has properties that name columns.
    if (!definition.HasKey()) continue;
    if (dropped) DropColumn(definition, {was.name});
    if (!dropped && columns[index].name != was.name) RenameColumn(definition, {was.name}, columns[index].name);
  }
  definition.columns = columns;
}

void TakeProperties(Definition& definition, const Properties& before, const Properties& after) {
  Properties changed;
  std::ranges::set_symmetric_difference(before, after, std::inserter(changed, changed.end()));
  for (const auto& property : changed) {
    if (IsOwnProperty(property)) throw InputError("the property {} is Moulin's own; leave it alone", property.first);
    definition.properties.erase(property.first);
    const auto set = after.find(property.first);
    if (set == after.end()) continue;
    CheckNamesNoFolder(set->first);
    CheckCanHonour(set->first, set->second);
    definition.properties.insert(*set);
  }
}

}  // namespace

Definition ProposedDefinition(const iceberg::TableMetadata& proposed) {
  const iceberg::Schema& schema = proposed.CurrentSchema();
  Definition definition{
      .columns = schema.fields, .last_column_id = proposed.last_column_id, .properties = proposed.properties};
  // A staged table's properties come back with its commit, and Spark's CREATE TABLE LIKE copies another's.
  std::erase_if(definition.properties, [](const auto& property) {
    return IsOwnProperty(property) || (property.first.starts_with("write.") && property.second.ends_with("/incoming"));
  });
  for (const auto& [name, value] : definition.properties) {
    CheckNamesNoFolder(name);
    CheckCanHonour(name, value);
  }
  std::vector<std::string> key;
  key.reserve(schema.identifier_field_ids.size());
  for (const FieldId id : schema.identifier_field_ids) key.push_back(TopLevel(schema.fields, id, "a key").name);
  definition = CompleteDefinition(definition, key, TermsOf(proposed.DefaultSpec(), schema.fields), {});
  TakePartitionNames(definition, proposed.DefaultSpec());
  return definition;
}

Definition ProposedDefinition(const Table& table, const iceberg::TableMetadata& proposed, bool replaces_rows) {
  const iceberg::TableMetadata& base = table.Base();
  const iceberg::Schema& schema = proposed.CurrentSchema();
  if (!std::ranges::is_permutation(schema.identifier_field_ids, base.CurrentSchema().identifier_field_ids)) {
    throw InputError("the identifier fields of {} are its primary key, and cannot be changed from here; {}",
                     table.Name(),
                     table.definition.HasKey() ? "create a table with the other key"
                                               : "run ALTER TABLE ... ADD PRIMARY KEY in Moulin");
  }
  Definition definition = table.definition;
  if (!replaces_rows || definition.HasKey() || table.HasBinlog()) {
    CheckEvolution(definition.columns, schema.fields, definition.last_column_id, false);
  }
  const bool repartitioned = proposed.DefaultSpec() != base.DefaultSpec();
  if (repartitioned) definition.partitioning.clear();
  TakeProperties(definition, base.properties, proposed.properties);
  TakeColumns(definition, schema.fields);
  definition.last_column_id = std::max(definition.last_column_id, proposed.last_column_id);
  if (repartitioned) {
    SetPartitioning(definition, TermsOf(proposed.DefaultSpec(), schema.fields));
    TakePartitionNames(definition, proposed.DefaultSpec());
  }
  for (const iceberg::PartitionField& field : definition.partitioning) {
    if (iceberg::FindField(definition.columns, field.source_id) != nullptr) continue;
    throw InputError("cannot drop the source of the partition field {}; change the partitioning first", field.name);
  }
  Validate(definition);
  return definition;
}

}  // namespace moulin::table
