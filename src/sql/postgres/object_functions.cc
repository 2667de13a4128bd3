#include "common/text/text.h"
#include "sql/postgres/functions.h"
#include "sql/postgres/names.h"
#include "sql/postgres/relations.h"
#include "sql/state/statement_state.h"

namespace moulin::sql::pg {
namespace {

using duckdb::Value;

// Each of these four finds what an argument stands for, or null.

const ListedRelation* RelationAt(const FunctionCall& call, size_t place) {
  if (const auto oid = call.OidAt(place)) return call.contents.Find(*oid);
  const std::vector<std::string> parts = SplitNames(call.Text(place), '.');
  if (parts.size() == 1) return call.contents.FindBare(parts[0]);
  const bool is_here = parts.size() == 2 || (parts.size() == 3 && parts[0] == kWorkspace);
  return is_here ? call.contents.Find(parts[parts.size() - 2], parts.back()) : nullptr;
}

const ListedSchema* SchemaAt(const FunctionCall& call, size_t place) {
  if (const auto oid = call.OidAt(place)) return call.contents.FindSchema(*oid);
  const std::string name = call.Text(place);
  return call.contents.FindSchema(name.starts_with('"') ? SplitNames(name, '.').front() : name);
}

const ListedRole* RoleAt(const FunctionCall& call, size_t place) {
  const std::string text = call.Text(place);
  const std::string name = text.starts_with('"') ? SplitNames(text, '.').front() : text;
  for (const ListedRole& role : call.contents.GetRoles().All()) {
    if (role.oid == call.OidAt(place) || EqualsIgnoreCase(role.name, name)) return &role;
  }
  return nullptr;
}

const PostgresType* TypeAt(const FunctionCall& call, size_t place) {
  const auto oid = call.OidAt(place);
  return oid ? FindPostgresType(*oid) : FindPostgresType(call.Text(place));
}

/// As in PostgreSQL, a name must stand for something, and a number need not.
template <auto Find>
auto Checked(const FunctionCall& call, size_t place) {
  const auto* found = Find(call, place);
  if (found != nullptr || call.OidAt(place)) return found;
  const std::string name = OnOneLine(call.Text(place));
  using Found = decltype(found);
  if (std::is_same_v<Found, const ListedRelation*>)
    throw InputError(sql_state::kNoTable, "relation \"{}\" does not exist", name);
  if (std::is_same_v<Found, const ListedSchema*>)
    throw InputError(sql_state::kNoDatabase, "schema \"{}\" does not exist", name);
  throw InputError(sql_state::kNoObject, "{} \"{}\" does not exist",
                   std::is_same_v<Found, const ListedRole*> ? "role" : "type", name);
}

template <auto Find>
Value OidOrNull(const FunctionCall& call) {
  const auto* found = Find(call, 0);
  return found != nullptr ? ValueOf(found->oid) : Value();
}

template <auto Find>
Value OidOfCast(const FunctionCall& call) {
  const auto oid = call.OidAt(0);
  return ValueOf(oid ? *oid : Checked<Find>(call, 0)->oid);
}

template <auto Find>
Value NameOfOid(const FunctionCall& call) {
  const auto* found = Find(call, 0);
  if (found == nullptr) return call.Text(0) == "0" ? "-" : call.Text(0);
  if constexpr (std::is_same_v<decltype(found), const ListedRelation*>) {
    return call.contents.ShortestName(*found);
  } else if constexpr (std::is_same_v<decltype(found), const PostgresType*>) {
    return SqlSpelling(*found);
  } else {
    return QuoteIfNeeded(found->name);
  }
}

Value FormatType(const FunctionCall& call) {
  if (!call.arguments[0]) return Value();
  const PostgresType* known = Checked<TypeAt>(call, 0);
  if (known == nullptr) return call.Text(0) == "0" ? "-" : "???";
  PostgresType type = *known;
  if (call.arguments[1]) type.modifier = static_cast<int32_t>(call.Number(1));
  return SqlSpelling(type);
}

Value IsVisible(const FunctionCall& call) {
  const ListedRelation* relation = Checked<RelationAt>(call, 0);
  if (relation == nullptr) return Value();
  // Indexes of two tables may share a name.
  const ListedRelation* named = call.contents.FindBare(relation->name);
  return ValueOf(named != nullptr && named->schema == relation->schema);
}

Value ObjectComment(const FunctionCall& call) {
  const std::string catalog = call.Text(1);
  const ListedSchema* schema = catalog.empty() || catalog == "pg_namespace" ? SchemaAt(call, 0) : nullptr;
  if (schema != nullptr) return UnlessEmpty(schema->comment);
  const ListedRelation* relation = catalog.empty() || catalog == "pg_class" ? RelationAt(call, 0) : nullptr;
  return relation != nullptr ? UnlessEmpty(relation->comment) : Value();
}

/// Null if the relation has no column at that position.
const ListedColumn* ColumnAt(const FunctionCall& call, const ListedRelation* relation, int64_t position) {
  if (relation == nullptr || position < 1 || position > std::ssize(call.contents.Columns(*relation))) return nullptr;
  return &call.contents.Columns(*relation)[position - 1];
}

Value ColumnComment(const FunctionCall& call) {
  const ListedColumn* column = ColumnAt(call, Checked<RelationAt>(call, 0), call.Number(1));
  return column != nullptr ? UnlessEmpty(column->comment) : Value();
}

Value ViewDefinition(const FunctionCall& call) {
  const ListedRelation* view = Checked<RelationAt>(call, 0);
  return view != nullptr && !view->query.empty() ? Value(view->query + ";") : Value();
}

Value RuleDefinition(const FunctionCall& call) {
  const ListedRelation* view = call.contents.FindByCompanion(call.OidAt(0).value_or(0));
  if (view == nullptr || view->IsKey()) return Value();
  return Formatted("CREATE RULE \"_RETURN\" AS ON SELECT TO {} DO INSTEAD {};", call.contents.ShortestName(*view),
                   view->query);
}

Value DefinitionOfIndex(const FunctionCall& call) {
  const ListedRelation* index = Checked<RelationAt>(call, 0);
  if (index == nullptr || index->kind != 'i') return Value();
  if (call.arguments.size() == 1 || call.Number(1) == 0) return call.contents.IndexDefinition(*index);
  const ListedColumn* column = ColumnAt(call, index, call.Number(1));
  return column != nullptr ? QuoteIfNeeded(column->name) : "";
}

Value ConstraintDefinition(const FunctionCall& call) {
  const ListedRelation* key = call.contents.FindByCompanion(call.OidAt(0).value_or(0));
  return key != nullptr && key->IsKey() ? Value(Formatted("PRIMARY KEY ({})", call.contents.ColumnList(*key)))
                                        : Value();
}

Value UserName(const FunctionCall& call) {
  const ListedRole* role = RoleAt(call, 0);
  return role != nullptr ? role->name : Formatted("unknown (OID={})", call.Text(0));
}

Value RelationSize(const FunctionCall& call) {
  const ListedRelation* relation = Checked<RelationAt>(call, 0);
  return relation != nullptr ? ValueOf(relation->bytes) : Value();
}

Value LakeSize(const FunctionCall& call) {
  int64_t bytes = 0;
  for (const ListedRelation& relation : call.contents.Relations()) bytes += relation.bytes;
  return ValueOf(bytes);
}

/// The role that a call asks about, which is the first of `most` arguments, or else the session's user.
const ListedRole* AskedRole(const FunctionCall& call, size_t most) {
  return call.arguments.size() == most ? Checked<RoleAt>(call, 0) : &call.contents.GetRoles().User();
}

/// Whether the role has any privilege of the last argument.
Value AnyPrivilege(const FunctionCall& call, const ListedRole& role, const Protected& object) {
  std::optional<bool> has = false;
  for (const std::string& privilege : Split(Upper(call.Text(call.arguments.size() - 1)), ',')) {
    if (has == false) has = call.contents.GetRoles().Has(role, privilege, object);
  }
  return ValueOf(has);
}

/// `After` arguments come after the object.
template <auto Find, size_t After>
Value HasPrivilege(const FunctionCall& call) {
  const ListedRole* role = AskedRole(call, After + 2);
  const auto* found = Checked<Find>(call, call.arguments.size() - After - 1);
  if (role == nullptr || found == nullptr) return Value();
  return AnyPrivilege(call, *role, found->object);
}

Value HasLakePrivilege(const FunctionCall& call) {
  const ListedRole* role = AskedRole(call, 3);
  if (role == nullptr) return Value();
  const std::string privileges = Upper(call.Text(call.arguments.size() - 1));
  if (privileges.find("CONNECT") != std::string::npos || privileges.find("TEMP") != std::string::npos)
    return ValueOf(true);
  return AnyPrivilege(call, *role, {Securable()});
}

Value HasRole(const FunctionCall& call) {
  const ListedRole* member = AskedRole(call, 3);
  const ListedRole* role = RoleAt(call, call.arguments.size() - 2);
  // PostgreSQL's own roles, such as pg_read_all_stats, count as admin.
  if (member == nullptr) return Value();
  Roles& roles = call.contents.GetRoles();
  return ValueOf(roles.IsMember(*member, role != nullptr ? *role : roles.OwnerOf({})));
}

Value FunctionName(const FunctionCall& call) { return SplitNames(call.Text(0), '.').back(); }
Value TemporarySchemaOid(const FunctionCall& call) {
  return ValueOf(call.contents.FindSchema(kTemporarySchemaOid) != nullptr ? kTemporarySchemaOid : 0);
}
Value FirstArgument(const FunctionCall& call) { return call.Text(0); }
Value AlwaysTrue(const FunctionCall& /*call*/) { return ValueOf(true); }
Value AlwaysFalse(const FunctionCall& /*call*/) { return ValueOf(false); }
Value NoSuchObject(const FunctionCall& /*call*/) { return Value(); }

}  // namespace

std::vector<CatalogFunction> ObjectFunctions() {
  std::vector<CatalogFunction> functions = {
      {"col_description", 2, "ii", "text", ColumnComment},
      {"format_type", 2, "ii", "text", FormatType, true},
      {"has_any_column_privilege", 2, "ttt", "bool", HasPrivilege<RelationAt, 1>},
      {"has_column_privilege", 3, "tttt", "bool", HasPrivilege<RelationAt, 2>},
      {"has_database_privilege", 2, "ttt", "bool", HasLakePrivilege},
      {"has_schema_privilege", 2, "ttt", "bool", HasPrivilege<SchemaAt, 1>},
      {"has_table_privilege", 2, "ttt", "bool", HasPrivilege<RelationAt, 1>},
      {"obj_description", 1, "it", "text", ObjectComment},
      {"pg_database_size", 1, "t", "int8", LakeSize},
      {"pg_get_constraintdef", 1, "ib", "text", ConstraintDefinition},
      // An expression is kept as its SQL.
      {"pg_get_expr", 2, "tib", "text", FirstArgument},
      {"pg_get_indexdef", 1, "iib", "text", DefinitionOfIndex},
      {"pg_get_ruledef", 1, "ib", "text", RuleDefinition},
      {"pg_get_userbyid", 1, "i", "text", UserName},
      {"pg_get_viewdef", 1, "tb", "text", ViewDefinition},
      {"pg_has_role", 2, "ttt", "bool", HasRole},
      {"pg_indexes_size", 1, "t", "int8", NoSuchObject},
      {"pg_is_other_temp_schema", 1, "i", "bool", AlwaysFalse},
      {"pg_my_temp_schema", 0, "", "oid", TemporarySchemaOid},
      {"pg_relation_is_publishable", 1, "t", "bool", AlwaysFalse},
      {"pg_relation_size", 1, "tt", "int8", RelationSize},
      {"pg_table_is_visible", 1, "i", "bool", IsVisible},
      {"pg_table_size", 1, "t", "int8", RelationSize},
      {"pg_tablespace_size", 1, "t", "int8", LakeSize},
      {"pg_total_relation_size", 1, "t", "int8", RelationSize},
      {"regclassin", 1, "t", "oid", OidOfCast<RelationAt>},
      {"regclassout", 1, "i", "text", NameOfOid<RelationAt>},
      {"regnamespacein", 1, "t", "oid", OidOfCast<SchemaAt>},
      {"regnamespaceout", 1, "i", "text", NameOfOid<SchemaAt>},
      {"regprocin", 1, "t", "text", FunctionName},
      {"regrolein", 1, "t", "oid", OidOfCast<RoleAt>},
      {"regroleout", 1, "i", "text", NameOfOid<RoleAt>},
      {"regtypein", 1, "t", "oid", OidOfCast<TypeAt>},
      {"regtypeout", 1, "i", "text", NameOfOid<TypeAt>},
      {"to_regclass", 1, "t", "oid", OidOrNull<RelationAt>},
      {"to_regnamespace", 1, "t", "oid", OidOrNull<SchemaAt>},
      {"to_regrole", 1, "t", "oid", OidOrNull<RoleAt>},
      {"to_regtype", 1, "t", "oid", OidOrNull<TypeAt>},
  };
  // Such objects are all in pg_catalog, and for all to use.
  for (const char* name :
       {"has_function_privilege", "has_language_privilege", "has_sequence_privilege", "has_tablespace_privilege",
        "has_type_privilege", "pg_collation_is_visible", "pg_conversion_is_visible", "pg_function_is_visible",
        "pg_opclass_is_visible", "pg_operator_is_visible", "pg_opfamily_is_visible", "pg_statistics_obj_is_visible",
        "pg_ts_config_is_visible", "pg_ts_dict_is_visible", "pg_ts_parser_is_visible", "pg_ts_template_is_visible",
        "pg_type_is_visible"}) {
    functions.push_back({name, 1, "itt", "bool", AlwaysTrue});
  }
  // A lake has nothing of what these describe.
  for (const char* name :
       {"oidvectortypes", "pg_get_function_arguments", "pg_get_function_identity_arguments", "pg_get_function_result",
        "pg_get_function_sqlbody", "pg_get_functiondef", "pg_get_partition_constraintdef", "pg_get_partkeydef",
        "pg_get_serial_sequence", "pg_get_statisticsobjdef", "pg_get_statisticsobjdef_columns", "pg_get_triggerdef",
        "pg_relation_filepath", "pg_stat_get_numscans", "pg_tablespace_location", "shobj_description"}) {
    functions.push_back({name, 1, "tt", "text", NoSuchObject});
  }
  return functions;
}

}  // namespace moulin::sql::pg
