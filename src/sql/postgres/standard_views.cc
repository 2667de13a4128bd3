#include "sql/postgres/names.h"
#include "sql/postgres/relations.h"

namespace moulin::sql::pg {
namespace {

const char* YesOrNo(bool yes) { return yes ? "YES" : "NO"; }

/// The standard has no materialized views, and tools that want them add them from `pg_class`.
bool IsStandard(const ListedRelation& relation) { return relation.kind == 'r' || relation.kind == 'v'; }
bool IsWritable(const ListedRelation& relation) { return relation.kind == 'r' && !relation.IsSystem(); }

void Schemata(Contents& contents, CatalogRows& rows) {
  for (const ListedSchema& schema : contents.Schemas())
    rows.push_back({{"schema_name", schema.name}, {"schema_owner", contents.GetRoles().OwnerOf(schema.object).name}});
}

void StandardTables(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& table : contents.Relations()) {
    if (!IsStandard(table)) continue;
    rows.push_back({{"table_schema", table.schema->name},
                    {"table_name", table.name},
                    {"table_type", table.kind == 'v'     ? "VIEW"
                                   : table.IsTemporary() ? "LOCAL TEMPORARY"
                                                         : "BASE TABLE"},
                    {"is_insertable_into", YesOrNo(IsWritable(table))}});
  }
}

void StandardViewRows(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& view : contents.Relations()) {
    if (view.kind != 'v') continue;
    rows.push_back(
        {{"table_schema", view.schema->name}, {"table_name", view.name}, {"view_definition", UnlessEmpty(view.query)}});
  }
}

void AddPrecision(const PostgresType& type, std::vector<NamedValue>& row) {
  if (type.oid == pg_oid::kNumeric) {
    row.emplace_back("numeric_precision_radix", 10);
    if (type.modifier >= 0)
      row.insert(row.end(), {{"numeric_precision", type.Precision()}, {"numeric_scale", type.Scale()}});
  } else if (type.oid == pg_oid::kFloat4 || type.oid == pg_oid::kFloat8) {
    row.insert(row.end(), {{"numeric_precision", type.size == 4 ? 24 : 53}, {"numeric_precision_radix", 2}});
  } else if (type.oid == pg_oid::kInt2 || type.oid == pg_oid::kInt4 || type.oid == pg_oid::kInt8) {
    row.insert(row.end(), {{"numeric_precision", type.size * 8}, {"numeric_precision_radix", 2}, {"numeric_scale", 0}});
  } else if (type.category == 'D' || type.category == 'T') {
    row.emplace_back("datetime_precision", type.oid == pg_oid::kDate ? 0 : 6);
  } else if (type.oid == pg_oid::kText) {
    row.emplace_back("character_octet_length", 1 << 30);
  }
}

void StandardColumns(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& table : contents.Relations()) {
    if (!IsStandard(table)) continue;
    int position = 0;
    for (const ListedColumn& column : contents.Columns(table)) {
      rows.push_back(
          {{"table_schema", table.schema->name},
           {"table_name", table.name},
           {"column_name", column.name},
           {"ordinal_position", ++position},
           {"column_default", UnlessEmpty(column.default_sql)},
           {"is_nullable", YesOrNo(!column.required)},
           {"data_type", column.type.element != 0 ? "ARRAY" : SqlSpelling(*FindPostgresType(column.type.oid))},
           {"udt_name", column.type.name},
           {"dtd_identifier", std::to_string(position)},
           {"is_updatable", YesOrNo(IsWritable(table))}});
      AddPrecision(column.type, rows.back());
    }
  }
}

std::vector<NamedValue> NamesOfKey(const ListedRelation& key) {
  return {{"constraint_schema", key.schema->name},
          {"constraint_name", key.name},
          {"table_schema", key.schema->name},
          {"table_name", key.table->name}};
}

void TableConstraints(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& key : contents.Relations()) {
    if (key.IsKey() && IsStandard(*key.table)) rows.push_back(NamesOfKey(key));
  }
}

template <bool HasPosition>
void KeyColumns(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& key : contents.Relations()) {
    if (!key.IsKey() || !IsStandard(*key.table)) continue;
    int position = 0;
    for (const ListedColumn& column : contents.Columns(key)) {
      rows.emplace_back(NamesOfKey(key)).emplace_back("column_name", column.name);
      if (HasPosition) rows.back().emplace_back("ordinal_position", ++position);
    }
  }
}

void TableGrants(Contents& contents, CatalogRows& rows) {
  Roles& roles = contents.GetRoles();
  for (const ListedRelation& table : contents.Relations()) {
    if (table.kind == 'i' || table.IsSystem()) continue;
    const ListedRole& owner = roles.OwnerOf(table.object);
    for (const auto& [grantee, privilege] : roles.GrantsOn(table.object)) {
      rows.push_back({{"grantor", owner.name},
                      {"grantee", grantee},
                      {"table_schema", table.schema->name},
                      {"table_name", table.name},
                      {"privilege_type", privilege},
                      {"is_grantable", YesOrNo(grantee == owner.name)},
                      {"with_hierarchy", YesOrNo(privilege == "SELECT")}});
    }
  }
}

void ViewSources(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& view : contents.Relations()) {
    if (view.kind != 'v') continue;
    for (const ListedRelation* source : contents.Sources(view)) {
      rows.push_back({{"view_schema", view.schema->name},
                      {"view_name", view.name},
                      {"table_schema", source->schema->name},
                      {"table_name", source->name}});
    }
  }
}

}  // namespace

std::vector<CatalogRelation> StandardViews() {
  const std::string table = "table_catalog=moulin, table_schema, table_name, ";
  const std::string constraint = "constraint_catalog=moulin, constraint_schema, constraint_name, ";
  const std::string grants = "grantor, grantee, " + table + "privilege_type, is_grantable, with_hierarchy";
  return {
      {"information_schema.check_constraints", 13001, constraint + "check_clause"},
      {"information_schema.columns", 13002,
       table +
           "column_name, ordinal_position int4, column_default, is_nullable, data_type, character_maximum_length int4, "
           "character_octet_length int4, numeric_precision int4, numeric_precision_radix int4, numeric_scale int4, "
           "datetime_precision int4, interval_type, interval_precision int4, character_set_catalog, "
           "character_set_schema, character_set_name, collation_catalog, collation_schema, collation_name, "
           "domain_catalog, domain_schema, domain_name, udt_catalog=moulin, udt_schema=pg_catalog, udt_name, "
           "scope_catalog, scope_schema, scope_name, maximum_cardinality int4, dtd_identifier, is_self_referencing=NO, "
           "is_identity=NO, identity_generation, identity_start, identity_increment, identity_maximum, "
           "identity_minimum, identity_cycle=NO, is_generated=NEVER, generation_expression, is_updatable",
       StandardColumns},
      {"information_schema.constraint_column_usage", 13003,
       table + "column_name, constraint_catalog=moulin, constraint_schema, constraint_name", KeyColumns<false>},
      {"information_schema.key_column_usage", 13004,
       constraint + table + "column_name, ordinal_position int4, position_in_unique_constraint int4", KeyColumns<true>},
      {"information_schema.referential_constraints", 13005,
       constraint + "unique_constraint_catalog, unique_constraint_schema, unique_constraint_name, match_option, "
                    "update_rule, delete_rule"},
      {"information_schema.role_table_grants", 13006, grants, TableGrants},
      {"information_schema.routines", 13007,
       "specific_catalog, specific_schema, specific_name, routine_catalog, routine_schema, routine_name, routine_type, "
       "data_type, type_udt_name, routine_body, routine_definition, external_language, is_deterministic, "
       "security_type"},
      {"information_schema.schemata", 13008,
       "catalog_name=moulin, schema_name, schema_owner, default_character_set_catalog, default_character_set_schema, "
       "default_character_set_name, sql_path",
       Schemata},
      {"information_schema.sequences", 13009,
       "sequence_catalog, sequence_schema, sequence_name, data_type, numeric_precision int4, numeric_precision_radix "
       "int4, numeric_scale int4, start_value, minimum_value, maximum_value, increment, cycle_option"},
      {"information_schema.table_constraints", 13010,
       constraint + table +
           "constraint_type=PRIMARY KEY, is_deferrable=NO, initially_deferred=NO, enforced=YES, nulls_distinct",
       TableConstraints},
      {"information_schema.table_privileges", 13011, grants, TableGrants},
      {"information_schema.tables", 13012,
       table + "table_type, self_referencing_column_name, reference_generation, user_defined_type_catalog, "
               "user_defined_type_schema, user_defined_type_name, is_insertable_into, is_typed=NO, commit_action",
       StandardTables},
      {"information_schema.triggers", 13013,
       "trigger_catalog, trigger_schema, trigger_name, event_manipulation, event_object_catalog, event_object_schema, "
       "event_object_table, action_order int4, action_condition, action_statement, action_orientation, action_timing"},
      {"information_schema.view_table_usage", 13014,
       "view_catalog=moulin, view_schema, view_name, table_catalog=moulin, table_schema, table_name", ViewSources},
      {"information_schema.views", 13015,
       table + "view_definition, check_option=NONE, is_updatable=NO, is_insertable_into=NO, is_trigger_updatable=NO, "
               "is_trigger_deletable=NO, is_trigger_insertable_into=NO",
       StandardViewRows},
  };
}

}  // namespace moulin::sql::pg
