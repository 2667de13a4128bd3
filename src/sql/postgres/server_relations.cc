#include <duckdb/parser/parser.hpp>

#include "sql/exchange/listing.h"
#include "sql/parse/redaction.h"
#include "sql/postgres/relations.h"
#include "sql/postgres/settings.h"
#include "sql/state/statement_state.h"

namespace moulin::sql::pg {
namespace {

void OneUsualRow(Contents& /*contents*/, CatalogRows& rows) { rows.emplace_back(); }

void Collations(Contents& /*contents*/, CatalogRows& rows) {
  rows.push_back({{"oid", kDefaultCollation}, {"collname", "default"}, {"collprovider", 'd'}});
  rows.push_back({{"oid", 950}, {"collname", "C"}, {"collprovider", 'c'}, {"collcollate", "C"}, {"collctype", "C"}});
}

void Types(Contents& /*contents*/, CatalogRows& rows) {
  for (const PostgresType& type : AllPostgresTypes()) {
    const std::string prefix = type.element != 0 ? "array_" : type.name;
    rows.push_back({{"oid", type.oid},
                    {"typname", type.name},
                    {"typlen", type.size},
                    {"typbyval", type.size > 0 && type.size <= 8},
                    {"typtype", type.category == 'P' || type.category == 'X' ? 'p' : 'b'},
                    {"typcategory", type.category},
                    {"typdelim", ','},
                    {"typelem", BinaryElementOf(type)},
                    {"typarray", type.array},
                    {"typinput", prefix + "in"},
                    {"typoutput", prefix + "out"},
                    {"typreceive", prefix + "recv"},
                    {"typsend", prefix + "send"},
                    {"typstorage", type.size < 0 ? 'x' : 'p'},
                    {"typcollation", type.category == 'S' ? kDefaultCollation : 0}});
  }
}

void Keywords(Contents& /*contents*/, CatalogRows& rows) {
  for (const duckdb::ParserKeyword& keyword : duckdb::Parser::KeywordList()) {
    using enum duckdb::KeywordCategory;
    const duckdb::KeywordCategory category = keyword.category;
    const char* meaning = category == KEYWORD_RESERVED     ? "Reserved"
                          : category == KEYWORD_UNRESERVED ? "Unreserved"
                          : category == KEYWORD_TYPE_FUNC  ? "Type or function name"
                                                           : "Column name";
    rows.push_back({{"word", keyword.name}, {"catcode", meaning[0]}, {"catdesc", meaning}});
  }
}

void Settings(Contents& contents, CatalogRows& rows) {
  for (const PostgresSetting& setting : PostgresSettings::Of(contents.Client()).All()) {
    rows.push_back({{"name", setting.name},
                    {"setting", setting.value},
                    {"short_desc", setting.description},
                    {"context", setting.fixed ? "internal" : "user"},
                    {"vartype", setting.value == "on" || setting.value == "off" ? "bool" : "string"},
                    {"source", setting.value == setting.initial ? "default" : "session"},
                    {"boot_val", setting.initial},
                    {"reset_val", setting.initial}});
  }
}

void Activities(Contents& contents, CatalogRows& rows) {
  ServedSessions* served = PostgresSettings::Of(contents.Client()).served;
  if (served == nullptr) return;
  const std::vector<ListedRole>& roles = contents.GetRoles().All();
  for (const ServedSession& session : served->List()) {
    if (!Oversees(StatementState::Of(contents.Client()), session)) continue;
    const auto role = std::ranges::find(roles, session.rights.role, &ListedRole::id);
    rows.push_back({{"pid", session.process},
                    {"usesysid", role != roles.end() ? role->oid : 0},
                    {"usename", session.rights.user},
                    {"application_name", session.application},
                    {"client_addr", session.host},
                    {"client_port", session.port},
                    {"backend_start", TimeValue(session.started_at)},
                    {"xact_start", TimeValue(session.transaction_started_at)},
                    {"query_start", TimeValue(session.statement_started_at)},
                    {"state_change", TimeValue(session.state_changed_at)},
                    {"state", session.state},
                    {"query", AbridgedStatement(session.statement)}});
  }
}

void AllRoles(Contents& contents, CatalogRows& rows) {
  for (const ListedRole& role : contents.GetRoles().All()) {
    rows.push_back({{"rolname", role.name},
                    {"rolsuper", role.is_admin},
                    {"rolcreaterole", role.is_admin},
                    {"rolcreatedb", role.is_admin},
                    {"rolcanlogin", role.is_user},
                    {"oid", role.oid}});
  }
}

void Users(Contents& contents, CatalogRows& rows) {
  for (const ListedRole& role : contents.GetRoles().All()) {
    if (!role.is_user) continue;
    rows.push_back(
        {{"usename", role.name}, {"usesysid", role.oid}, {"usecreatedb", role.is_admin}, {"usesuper", role.is_admin}});
  }
}

void Groups(Contents& contents, CatalogRows& rows) {
  for (const ListedRole& role : contents.GetRoles().All()) {
    if (!role.is_user) rows.push_back({{"groname", role.name}, {"grosysid", role.oid}, {"grolist", role.members}});
  }
}

void Memberships(Contents& contents, CatalogRows& rows) {
  for (const ListedRole& role : contents.GetRoles().All()) {
    for (const Oid member : role.members) rows.push_back({{"roleid", role.oid}, {"member", member}});
  }
}

}  // namespace

std::vector<CatalogRelation> ServerRelations() {
  return {
      {"pg_auth_members", 1261,
       "oid oid, roleid oid, member oid, grantor oid=10, admin_option bool, inherit_option bool=true, set_option bool",
       Memberships},
      {"pg_collation", 3456,
       "oid oid, collname name, collnamespace oid=11, collowner oid=10, collprovider char, collisdeterministic "
       "bool=true, collencoding int4=-1, collcollate, collctype, colliculocale, collicurules, collversion",
       Collations},
      {"pg_database", 1262,
       "oid oid=5, datname name=moulin, datdba oid=10, encoding int4=6, datlocprovider char=c, datistemplate bool, "
       "datallowconn bool=true, datconnlimit int4=-1, datfrozenxid oid, datminmxid oid, dattablespace oid=1663, "
       "datcollate=C, datctype=C.UTF-8, daticulocale, daticurules, datcollversion, datacl _text",
       OneUsualRow},
      {"pg_get_keywords", 12001, "word, catcode char, barelabel bool, catdesc, baredesc", Keywords},
      {"pg_group", 12010, "groname name, grosysid oid, grolist _oid", Groups},
      {"pg_roles", 12000,
       "rolname name, rolsuper bool, rolinherit bool=true, rolcreaterole bool, rolcreatedb bool, rolcanlogin bool, "
       "rolreplication bool, rolconnlimit int4=-1, rolpassword=********, rolvaliduntil timestamptz, rolbypassrls bool, "
       "rolconfig _text, oid oid",
       AllRoles},
      {"pg_settings", 12104,
       "name, setting, unit, category, short_desc, extra_desc, context, vartype, source, min_val, max_val, enumvals "
       "_text, boot_val, reset_val, sourcefile, sourceline int4, pending_restart bool",
       Settings},
      {"pg_stat_activity", 12226,
       "datid oid=5, datname name=moulin, pid int4, leader_pid int4, usesysid oid, usename name, application_name, "
       "client_addr, client_hostname, client_port int4, backend_start timestamptz, xact_start timestamptz, query_start "
       "timestamptz, state_change timestamptz, wait_event_type, wait_event, state, backend_xid int4, "
       "backend_xmin int4, query_id int8, query, backend_type=client backend",
       Activities},
      {"pg_tablespace", 1213, "oid oid=1663, spcname name=pg_default, spcowner oid=10, spcacl _text, spcoptions _text",
       OneUsualRow},
      {kTimeZones, 12126, "name, abbrev, utc_offset interval, is_dst bool"},
      {"pg_type", 1247,
       "oid oid, typname name, typnamespace oid=11, typowner oid=10, typlen int2, typbyval bool, typtype char, "
       "typcategory char, typispreferred bool, typisdefined bool=true, typdelim char, typrelid oid, typsubscript "
       "regproc=-, typelem oid, typarray oid, typinput regproc, typoutput regproc, typreceive regproc, typsend "
       "regproc, typmodin regproc=-, typmodout regproc=-, typanalyze regproc=-, typalign char=i, typstorage char, "
       "typnotnull bool, typbasetype oid, typtypmod int4=-1, typndims int4=0, typcollation oid, typdefaultbin, "
       "typdefault, typacl _text",
       Types},
      {"pg_user", 12014,
       "usename name, usesysid oid, usecreatedb bool, usesuper bool, userepl bool, usebypassrls bool, passwd=********, "
       "valuntil timestamptz, useconfig _text",
       Users},
  };
}

}  // namespace moulin::sql::pg
