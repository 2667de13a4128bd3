#include "dynamic/shape.h"

#include "common/error.h"
#include "table/lake/alter.h"
#include "table/lake/validation.h"

namespace moulin::dynamic {
namespace {

iceberg::Field NewField(table::Definition& definition, const std::string& name, const duckdb::LogicalType& type) {
  const FieldId id = definition.NewFieldId();
  return {id, name, columnar::ToIceberg(type, name, [&] { return definition.NewFieldId(); })};
}

/// The column of that name, if it is or can be widened to the type.
std::optional<iceberg::Field> WidenedTo(table::Definition definition, const std::string& name,
                                        const duckdb::LogicalType& type) {
  if (FindColumn(definition, {name}) == nullptr) return std::nullopt;
  const iceberg::Type wanted = NewField(definition, name, type).type;
  try {
    WidenColumn(definition, {name}, wanted);
  } catch (const InputError&) {
    return std::nullopt;
  }
  iceberg::Field field = ColumnAt(definition, {name});
  field.name = name;
  return field;
}

Layout LayoutOf(const table::Definition& definition) {
  Layout layout{.properties = definition.properties};
  for (const auto& field : definition.partitioning) {
    layout.partitioning.push_back({definition.Column(field.source_id).name, field.transform});
  }
  return layout;
}

}  // namespace

table::Definition DefinitionFor(const RefreshPlan& plan, const Layout& layout) {
  table::Definition definition;
  for (size_t i = 0; i < plan.names.size(); ++i) {
    definition.columns.push_back(NewField(definition, plan.names[i], plan.types[i]));
    if (plan.types[i].IsJSONType()) definition.json.insert(definition.columns.back().id);
  }
  std::vector<std::string> key;
  key.reserve(plan.key.size());
  for (const size_t place : plan.key) key.push_back(plan.names[place]);
  const table::MergeRules plain = table::MergeRules::From(CompleteDefinition(definition, key, {}, {}));
  definition = CompleteDefinition(definition, key, layout.partitioning, layout.properties);
  if (table::MergeRules::From(definition) != plain ||
      table::Settings::From(definition.properties).data_expiry_enabled) {
    throw InputError(
        "a dynamic table equals its query, so it takes no merge rules and no expiry of rows; say that in the query");
  }
  return definition;
}

ObjectId FitTable(table::Transaction& transaction, const table::Table& table, const RefreshPlan& plan) {
  const table::Definition& old = table.definition;
  table::Definition fitted = old;
  fitted.columns.clear();
  fitted.json.clear();
  for (size_t i = 0; i < plan.names.size(); ++i) {
    const auto kept = WidenedTo(old, plan.names[i], plan.types[i]);
    if (!kept && iceberg::FindField(old.columns, plan.names[i]) != nullptr) fitted.column_epoch = old.column_epoch + 1;
    fitted.columns.push_back(kept ? *kept : NewField(fitted, plan.names[i], plan.types[i]));
    if (plan.types[i].IsJSONType()) fitted.json.insert(fitted.columns.back().id);
  }
  std::vector<FieldId> key;
  key.reserve(plan.key.size());
  for (const size_t place : plan.key) key.push_back(fitted.columns[place].id);
  const auto has_its_column = [&](const iceberg::PartitionField& field) {
    return iceberg::FindField(fitted.columns, field.source_id) != nullptr;
  };
  if ((old.HasKey() && !std::ranges::is_permutation(old.key, key)) ||
      !std::ranges::all_of(old.partitioning, has_its_column)) {
    const table::Definition definition = DefinitionFor(plan, LayoutOf(old));
    transaction.DropTable(table.record.id);
    const ObjectId id = transaction.CreateTable(table.record.name, definition)->record.id;
    transaction.GiveTable(id, table.record.role);
    return id;
  }
  if (fitted != old) transaction.AlterTable(table.record.id, fitted);
  return table.record.id;
}

}  // namespace moulin::dynamic
