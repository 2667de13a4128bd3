#include "sql/postgres/relations.h"

#include "common/text/text.h"
#include "sql/postgres/names.h"

namespace moulin::sql::pg {

duckdb::LogicalType HeldAs(const std::string& type) {
  using duckdb::LogicalType;
  if (type.starts_with('_')) return LogicalType::LIST(HeldAs(type.substr(1)));
  if (type.ends_with("vector")) return LogicalType::LIST(HeldAs(type.substr(0, type.find("vector"))));
  if (type == "oid") return LogicalType::INTEGER;
  const PostgresType* known = FindPostgresType(type);
  return (known != nullptr ? DuckDbTypeOf(known->oid) : std::nullopt).value_or(LogicalType::VARCHAR);
}

CatalogRelation::CatalogRelation(const std::string& qualified_name, Oid number, std::string_view column_list, Fill rows)
    : schema(qualified_name.find('.') == std::string::npos ? kCatalogSchema : Split(qualified_name, '.').front()),
      name(Split(qualified_name, '.').back()),
      oid(number),
      fill(rows) {
  for (const std::string& entry : Split(column_list, ',')) {
    const size_t equals = entry.find('=');
    const std::vector<std::string> words = Split(entry.substr(0, equals), ' ');
    CatalogColumn column{words.front(), words.size() > 1 ? words.back() : "text"};
    if (column.type == "bool" || column.type == "oid") column.usual = 0;
    if (equals != std::string::npos) column.usual = entry.substr(equals + 1);
    columns.push_back(std::move(column));
  }
}

const std::vector<CatalogRelation>& AllRelations() {
  static const std::vector<CatalogRelation> kAll = [] {
    std::vector<CatalogRelation> all;
    for (const auto group : {ObjectRelations, ServerRelations, EmptyRelations, StandardViews})
      std::ranges::move(group(), std::back_inserter(all));
    return all;
  }();
  return kAll;
}

const CatalogRelation* FindRelation(std::string_view schema, std::string_view name) {
  if (schema == kCatalogSchema ? !name.starts_with("pg_") : schema != kStandardSchema) return nullptr;
  const auto found = std::ranges::find_if(AllRelations(), [&](const CatalogRelation& relation) {
    return relation.name == name && relation.schema == schema;
  });
  return found == AllRelations().end() ? nullptr : &*found;
}

}  // namespace moulin::sql::pg
