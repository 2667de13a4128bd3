#include "sql/postgres/names.h"
#include "sql/postgres/relations.h"

namespace moulin::sql::pg {
namespace {

struct AccessMethod {
  Oid oid;
  const char* name;
  char type;
  /// Its one operator class, which suits any type.
  Oid operator_class = 0;
};

// Tools expect a primary key to be a B-tree.
constexpr auto kAccessMethods = std::to_array<AccessMethod>(
    {{2, "iceberg", 't'}, {403, "btree", 'i', 10001}, {9001, "bloom", 'i', 10002}, {9002, "bitmap", 'i', 10003}});

AccessMethod MethodOf(const ListedRelation& relation) {
  const auto* found = std::ranges::find(kAccessMethods, relation.method, &AccessMethod::name);
  return found == kAccessMethods.end() ? AccessMethod{} : *found;
}

void Methods(Contents& /*contents*/, CatalogRows& rows) {
  for (const AccessMethod& method : kAccessMethods)
    rows.push_back({{"oid", method.oid}, {"amname", method.name}, {"amtype", method.type}});
}

void OperatorClasses(Contents& /*contents*/, CatalogRows& rows) {
  for (const AccessMethod& method : kAccessMethods) {
    if (method.type == 'i') rows.push_back({{"oid", method.operator_class}, {"opcmethod", method.oid}});
  }
}

void Namespaces(Contents& contents, CatalogRows& rows) {
  Roles& roles = contents.GetRoles();
  for (const ListedSchema& schema : contents.Schemas()) {
    rows.push_back({{"oid", schema.oid},
                    {"nspname", schema.name},
                    {"nspowner", roles.OwnerOf(schema.object).oid},
                    {"nspacl", UnlessEmpty(roles.AccessList(schema.object))}});
  }
}

void Classes(Contents& contents, CatalogRows& rows) {
  constexpr int64_t kPageBytes = 8192;
  Roles& roles = contents.GetRoles();
  for (const ListedRelation& relation : contents.Relations()) {
    // Binding every view would slow each listing down.
    const bool knows_columns = relation.kind != 'v';
    rows.push_back(
        {{"oid", relation.oid},
         {"relname", relation.name},
         {"relnamespace", relation.schema->oid},
         {"relowner", roles.OwnerOf(relation.object).oid},
         {"relam", MethodOf(relation).oid},
         {"relpages", std::min<int64_t>((relation.bytes + kPageBytes - 1) / kPageBytes, INT32_MAX)},
         {"reltuples", relation.rows.value_or(-1)},
         {"relhasindex", relation.has_indexes},
         {"relpersistence", relation.IsTemporary() ? 't' : 'p'},
         {"relkind", relation.kind},
         {"relnatts", knows_columns ? ValueOf(contents.Columns(relation).size()) : duckdb::Value()},
         {"relhasrules", !relation.query.empty()},
         {"relreplident", !relation.IsSystem() && (relation.kind == 'r' || relation.kind == 'm') ? 'd' : 'n'},
         {"relacl", relation.kind == 'i' ? duckdb::Value() : UnlessEmpty(roles.AccessList(relation.object))}});
  }
}

void Attributes(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& relation : contents.Relations()) {
    int position = 0;
    for (const ListedColumn& column : contents.Columns(relation)) {
      const PostgresType& type = column.type;
      rows.push_back({{"attrelid", relation.oid},
                      {"attname", column.name},
                      {"atttypid", type.oid},
                      {"attlen", type.size},
                      {"attnum", ++position},
                      {"atttypmod", type.modifier},
                      {"attndims", type.element != 0 ? 1 : 0},
                      {"attstorage", type.size < 0 ? 'x' : 'p'},
                      {"attnotnull", column.required},
                      {"atthasdef", column.default_oid != 0},
                      {"attcollation", type.category == 'S' ? kDefaultCollation : 0}});
    }
  }
}

/// Visits the columns of all that can have defaults or comments.
void ForStoredColumns(Contents& contents, const std::function<void(Oid, int, const ListedColumn&)>& visit) {
  for (const ListedRelation& relation : contents.Relations()) {
    if ((relation.kind == 'v' && relation.column_comments.empty()) || relation.IsSystem()) continue;
    int position = 0;
    for (const ListedColumn& column : contents.Columns(relation)) visit(relation.oid, ++position, column);
  }
}

void Defaults(Contents& contents, CatalogRows& rows) {
  ForStoredColumns(contents, [&](Oid table, int position, const ListedColumn& column) {
    if (column.default_oid == 0) return;
    rows.push_back(
        {{"oid", column.default_oid}, {"adrelid", table}, {"adnum", position}, {"adbin", column.default_sql}});
  });
}

void Descriptions(Contents& contents, CatalogRows& rows) {
  const auto add = [&](Oid oid, Oid catalog, int part, const std::string& text) {
    if (!text.empty())
      rows.push_back({{"objoid", oid}, {"classoid", catalog}, {"objsubid", part}, {"description", text}});
  };
  for (const ListedSchema& schema : contents.Schemas()) add(schema.oid, kNamespaceCatalog, 0, schema.comment);
  for (const ListedRelation& relation : contents.Relations()) add(relation.oid, kClassCatalog, 0, relation.comment);
  ForStoredColumns(contents, [&](Oid table, int position, const ListedColumn& column) {
    add(table, kClassCatalog, position, column.comment);
  });
}

void Indexes(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& index : contents.Relations()) {
    if (index.kind != 'i') continue;
    const size_t count = index.positions.size();
    rows.push_back({{"indexrelid", index.oid},
                    {"indrelid", index.table->oid},
                    {"indnatts", count},
                    {"indnkeyatts", count},
                    {"indisunique", index.IsKey()},
                    {"indisprimary", index.IsKey()},
                    {"indkey", index.positions},
                    {"indcollation", std::vector(count, 0)},
                    {"indclass", std::vector(count, MethodOf(index).operator_class)},
                    {"indoption", std::vector(count, 0)}});
  }
}

void Constraints(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& key : contents.Relations()) {
    if (!key.IsKey()) continue;
    rows.push_back({{"oid", key.companion},
                    {"conname", key.name},
                    {"connamespace", key.schema->oid},
                    {"conrelid", key.table->oid},
                    {"conindid", key.oid},
                    {"conkey", key.positions}});
  }
}

void Rules(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& view : contents.Relations()) {
    if (view.kind != 'i' && view.companion != 0)
      rows.push_back({{"oid", view.companion}, {"ev_class", view.oid}, {"ev_action", view.query}});
  }
}

void Dependencies(Contents& contents, CatalogRows& rows) {
  const auto add = [&](Oid catalog, Oid oid, Oid other_catalog, Oid other, char type, int column = 0) {
    rows.push_back({{"classid", catalog},
                    {"objid", oid},
                    {"refclassid", other_catalog},
                    {"refobjid", other},
                    {"refobjsubid", column},
                    {"deptype", type}});
  };
  for (const ListedRelation& relation : contents.Relations()) {
    if (relation.IsSystem()) continue;
    if (relation.kind == 'i') {
      if (relation.IsKey()) add(kClassCatalog, relation.oid, kConstraintCatalog, relation.companion, 'i');
      for (const int column : relation.positions) {
        add(relation.IsKey() ? kConstraintCatalog : kClassCatalog, relation.IsKey() ? relation.companion : relation.oid,
            kClassCatalog, relation.table->oid, 'a', column);
      }
      continue;
    }
    add(kClassCatalog, relation.oid, kNamespaceCatalog, relation.schema->oid, 'n');
    // A view reads its sources by name and outlives them. Were they listed, dbt would take it for dropped with them.
    if (relation.companion != 0) add(kRewriteCatalog, relation.companion, kClassCatalog, relation.oid, 'i');
  }
}

void Tables(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& table : contents.Relations()) {
    if (table.kind != 'r') continue;
    rows.push_back({{"schemaname", table.schema->name},
                    {"tablename", table.name},
                    {"tableowner", contents.GetRoles().OwnerOf(table.object).name},
                    {"hasindexes", table.has_indexes}});
  }
}

void Views(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& view : contents.Relations()) {
    if (view.kind != 'v') continue;
    rows.push_back({{"schemaname", view.schema->name},
                    {"viewname", view.name},
                    {"viewowner", contents.GetRoles().OwnerOf(view.object).name},
                    {"definition", UnlessEmpty(view.query)}});
  }
}

void MaterializedViews(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& view : contents.Relations()) {
    if (view.kind != 'm') continue;
    rows.push_back({{"schemaname", view.schema->name},
                    {"matviewname", view.name},
                    {"matviewowner", contents.GetRoles().OwnerOf(view.object).name},
                    {"hasindexes", view.has_indexes},
                    {"definition", view.query}});
  }
}

void IndexDefinitions(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& index : contents.Relations()) {
    if (index.kind != 'i') continue;
    rows.push_back({{"schemaname", index.schema->name},
                    {"tablename", index.table->name},
                    {"indexname", index.name},
                    {"indexdef", contents.IndexDefinition(index)}});
  }
}

void TableStatistics(Contents& contents, CatalogRows& rows) {
  for (const ListedRelation& table : contents.Relations()) {
    if (table.IsSystem() || (table.kind != 'r' && table.kind != 'm')) continue;
    rows.push_back({{"relid", table.oid},
                    {"schemaname", table.schema->name},
                    {"relname", table.name},
                    {"n_live_tup", table.rows}});
  }
}

}  // namespace

std::vector<CatalogRelation> ObjectRelations() {
  constexpr const char* kStatistics =
      "relid oid, schemaname name, relname name, seq_scan int8, seq_tup_read int8, idx_scan int8, idx_tup_fetch int8, "
      "n_tup_ins int8, n_tup_upd int8, n_tup_del int8, n_tup_hot_upd int8, n_live_tup int8, n_dead_tup int8, "
      "n_mod_since_analyze int8, last_vacuum timestamptz, last_autovacuum timestamptz, last_analyze timestamptz, "
      "last_autoanalyze timestamptz, vacuum_count int8, autovacuum_count int8, analyze_count int8, autoanalyze_count "
      "int8";
  return {
      {"pg_am", 2601, "oid oid, amname name, amhandler regproc=-, amtype char", Methods},
      {"pg_attrdef", 2604, "oid oid, adrelid oid, adnum int2, adbin", Defaults},
      {"pg_attribute", 1249,
       "attrelid oid, attname name, atttypid oid, attlen int2, attnum int2, attcacheoff int4=-1, atttypmod int4, "
       "attndims int2, attbyval bool, attalign char=i, attstorage char, attcompression char=, attnotnull bool, "
       "atthasdef bool, atthasmissing bool, attidentity char=, attgenerated char=, attisdropped bool, attislocal "
       "bool=true, attinhcount int2=0, attstattarget int2=-1, attcollation oid, attacl _text, attoptions _text, "
       "attfdwoptions _text, attmissingval _text",
       Attributes},
      {"pg_class", kClassCatalog,
       "oid oid, relname name, relnamespace oid, reltype oid, reloftype oid, relowner oid, relam oid, relfilenode oid, "
       "reltablespace oid, relpages int4, reltuples float4, relallvisible int4=0, reltoastrelid oid, relhasindex bool, "
       "relisshared bool, relpersistence char, relkind char, relnatts int2, relchecks int2=0, relhasrules bool, "
       "relhastriggers bool, relhassubclass bool, relrowsecurity bool, relforcerowsecurity bool, relispopulated "
       "bool=true, relreplident char, relispartition bool, relrewrite oid, relfrozenxid oid, relminmxid oid, relacl "
       "_text, reloptions _text, relpartbound",
       Classes},
      {"pg_constraint", kConstraintCatalog,
       "oid oid, conname name, connamespace oid, contype char=p, condeferrable bool, condeferred bool, convalidated "
       "bool=true, conrelid oid, contypid oid, conindid oid, conparentid oid, confrelid oid, confupdtype char=, "
       "confdeltype char=, confmatchtype char=, conislocal bool=true, coninhcount int2=0, connoinherit bool=true, "
       "conkey _int2, confkey _int2, conpfeqop _oid, conppeqop _oid, conffeqop _oid, confdelsetcols _int2, conexclop "
       "_oid, conbin",
       Constraints},
      {"pg_depend", 2608,
       "classid oid, objid oid, objsubid int4=0, refclassid oid, refobjid oid, refobjsubid int4, deptype char",
       Dependencies},
      {"pg_description", 2609, "objoid oid, classoid oid, objsubid int4, description", Descriptions},
      {"pg_index", 2610,
       "indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2, indisunique bool, indnullsnotdistinct bool, "
       "indisprimary bool, indisexclusion bool, indimmediate bool=true, indisclustered bool, indisvalid bool=true, "
       "indcheckxmin bool, indisready bool=true, indislive bool=true, indisreplident bool, indkey int2vector, "
       "indcollation oidvector, indclass oidvector, indoption int2vector, indexprs, indpred",
       Indexes},
      {"pg_indexes", 12043, "schemaname name, tablename name, indexname name, tablespace name, indexdef",
       IndexDefinitions},
      {"pg_matviews", 12038,
       "schemaname name, matviewname name, matviewowner name, tablespace name, hasindexes bool, ispopulated bool=true, "
       "definition",
       MaterializedViews},
      {"pg_namespace", kNamespaceCatalog, "oid oid, nspname name, nspowner oid, nspacl _text", Namespaces},
      {"pg_opclass", 2616,
       "oid oid, opcmethod oid, opcname name=any_ops, opcnamespace oid=11, opcowner oid=10, opcfamily oid, opcintype "
       "oid, opcdefault bool=true, opckeytype oid",
       OperatorClasses},
      {"pg_rewrite", kRewriteCatalog,
       "oid oid, rulename name=_RETURN, ev_class oid, ev_type char=1, ev_enabled char=O, is_instead bool=true, "
       "ev_qual, ev_action",
       Rules},
      {"pg_stat_all_tables", 12146, kStatistics, TableStatistics},
      {"pg_stat_user_tables", 12165, kStatistics, TableStatistics},
      {"pg_tables", 12033,
       "schemaname name, tablename name, tableowner name, tablespace name, hasindexes bool, hasrules bool, hastriggers "
       "bool, rowsecurity bool",
       Tables},
      {"pg_views", 12028, "schemaname name, viewname name, viewowner name, definition", Views},
  };
}

}  // namespace moulin::sql::pg
