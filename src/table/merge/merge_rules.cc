#include "table/merge/merge_rules.h"

#include "catalog/json_encoding.h"
#include "common/error.h"
#include "common/text/text.h"
#include "table/merge/merge_function.h"
#include "table/model/definition.h"
#include "table/model/settings.h"

namespace moulin::table {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(MergeRules, function, ignore_delete, sequence, tombstone_ttl, groups,
                                                aggregates)

namespace {

FieldId ValueColumn(const Definition& definition, std::string_view property, std::string_view name) {
  const iceberg::Field* column = iceberg::FindField(definition.columns, name);
  if (column == nullptr || definition.IsKey(column->id)) {
    std::vector<std::string> names;
    for (const iceberg::Field& field : definition.columns) {
      if (!definition.IsKey(field.id)) names.push_back(field.name);
    }
    throw InputError("{} must name a column outside the key, not '{}'; use one of: {}", property, name,
                     Join(names, ", "));
  }
  return column->id;
}

std::vector<FieldId> ValueColumns(const Definition& definition, std::string_view property, std::string_view names) {
  std::vector<FieldId> ids;
  for (const std::string& name : Split(names, ',')) ids.push_back(ValueColumn(definition, property, name));
  return ids;
}

void Needs(const MergeRules& rules, std::string_view function, std::string_view property) {
  if (rules.function != function) throw InputError("{} needs 'merge-function' = '{}'", property, function);
}

std::optional<FieldId> FirstColumnWith(const MergeRules& rules, std::initializer_list<std::string_view> functions) {
  for (const auto& [column, function] : rules.aggregates) {
    if (std::ranges::count(functions, function) > 0) return column;
  }
  return std::nullopt;
}

}  // namespace

MergeRules MergeRules::From(const Definition& definition) {
  const Properties& properties = definition.properties;
  const Settings settings = Settings::From(properties);
  MergeRules rules;
  rules.function = ParseChoice(kMergeFunctionProperty, PropertyOr(properties, kMergeFunctionProperty, rules.function),
                               MergeFunctionNames());
  rules.ignore_delete = settings.ignore_delete;
  rules.sequence = ValueColumns(definition, kSequenceProperty, PropertyOr(properties, kSequenceProperty));
  if (!rules.sequence.empty()) rules.tombstone_ttl = settings.change_ttl;
  for (const auto& [name, value] : properties) {
    if (!name.starts_with(kFieldPrefix)) continue;
    const FieldId column =
        ValueColumn(definition, name, name.substr(kFieldPrefix.size(), name.rfind('.') - kFieldPrefix.size()));
    if (name.ends_with(kSequenceGroupSuffix)) {
      Needs(rules, "partial-update", name);
      rules.groups[column] = ValueColumns(definition, name, value);
    } else {
      Needs(rules, "aggregate", name);
      rules.aggregates[column] = Lower(Trim(value));
    }
  }
  if (!definition.HasKey() && rules != MergeRules()) {
    throw InputError("merge-function, sequence.field and ignore-delete need a table with a PRIMARY KEY");
  }
  NewMergeFunction(rules, definition.columns);
  return rules;
}

bool MergeRules::Retracts() const { return FirstColumnWith(*this, {"sum", "count"}).has_value(); }

std::optional<FieldId> MergeRules::CannotRetract() const {
  return Retracts() ? FirstColumnWith(*this, {"min", "max", "bool_and", "bool_or", "listagg"}) : std::nullopt;
}

std::optional<FieldId> MergeRules::CannotUpsert() const { return FirstColumnWith(*this, {"sum", "count", "listagg"}); }

std::string MergeRules::Encode() const { return *this == MergeRules() ? "" : catalog::ToJson(*this); }

MergeRules MergeRules::Decode(const std::string& text) {
  return text.empty() ? MergeRules() : catalog::FromJson<MergeRules>(text, "a transaction");
}

}  // namespace moulin::table
