#include "sql/postgres/relations.h"

#include "common/text/text.h"
#include "sql/postgres/names.h"

namespace moulin::sql::pg {
namespace {

/// Of what a lake cannot have, such as triggers.
std::vector<CatalogRelation> EmptyRelations() {
  return {
      {"pg_aggregate", 2600,
       "aggfnoid regproc, aggkind char, aggnumdirectargs int2, aggtransfn regproc, aggfinalfn regproc, aggcombinefn "
       "regproc, aggserialfn regproc, aggdeserialfn regproc, aggmtransfn regproc, aggminvtransfn regproc, aggmfinalfn "
       "regproc, aggfinalextra bool, aggmfinalextra bool, aggfinalmodify char, aggmfinalmodify char, aggsortop oid, "
       "aggtranstype oid, aggtransspace int4, aggmtranstype oid, aggmtransspace int4, agginitval, aggminitval"},
      {"pg_amop", 2602,
       "oid oid, amopfamily oid, amoplefttype oid, amoprighttype oid, amopstrategy int2, amoppurpose char, amopopr "
       "oid, amopmethod oid, amopsortfamily oid"},
      {"pg_amproc", 2603,
       "oid oid, amprocfamily oid, amproclefttype oid, amprocrighttype oid, amprocnum int2, amproc oid"},
      {"pg_available_extensions", 12081, "name name, default_version, installed_version, comment"},
      {"pg_cast", 2605, "oid oid, castsource oid, casttarget oid, castfunc oid, castcontext char, castmethod char"},
      {"pg_conversion", 2607,
       "oid oid, conname name, connamespace oid, conowner oid, conforencoding int4, contoencoding int4, conproc "
       "regproc, condefault bool"},
      {"pg_cursors", 12077,
       "name, statement, is_holdable bool, is_binary bool, is_scrollable bool, creation_time timestamptz"},
      {"pg_db_role_setting", 2964, "setdatabase oid, setrole oid, setconfig _text"},
      {"pg_default_acl", 826, "oid oid, defaclrole oid, defaclnamespace oid, defaclobjtype char, defaclacl _text"},
      {"pg_enum", 3501, "oid oid, enumtypid oid, enumsortorder float4, enumlabel name"},
      {"pg_event_trigger", 3466,
       "oid oid, evtname name, evtevent name, evtowner oid, evtfoid oid, evtenabled char, evttags _text"},
      {"pg_extension", 3079,
       "oid oid, extname name, extowner oid, extnamespace oid, extrelocatable bool, extversion, extconfig _oid, "
       "extcondition _text"},
      {"pg_foreign_data_wrapper", 2328,
       "oid oid, fdwname name, fdwowner oid, fdwhandler oid, fdwvalidator oid, fdwacl _text, fdwoptions _text"},
      {"pg_foreign_server", 1417,
       "oid oid, srvname name, srvowner oid, srvfdw oid, srvtype, srvversion, srvacl _text, srvoptions _text"},
      {"pg_foreign_table", 3118, "ftrelid oid, ftserver oid, ftoptions _text"},
      {"pg_inherits", 2611, "inhrelid oid, inhparent oid, inhseqno int4, inhdetachpending bool"},
      {"pg_init_privs", 3394, "objoid oid, classoid oid, objsubid int4, privtype char, initprivs _text"},
      {"pg_language", 2612,
       "oid oid, lanname name, lanowner oid, lanispl bool, lanpltrusted bool, lanplcallfoid oid, laninline oid, "
       "lanvalidator oid, lanacl _text"},
      {"pg_largeobject_metadata", 2995, "oid oid, lomowner oid, lomacl _text"},
      {"pg_locks", 12073,
       "locktype, database oid, relation oid, page int4, tuple int2, virtualxid, transactionid int4, classid oid, "
       "objid oid, objsubid int2, virtualtransaction, pid int4, mode, granted bool, fastpath bool, waitstart "
       "timestamptz"},
      {"pg_operator", 2617,
       "oid oid, oprname name, oprnamespace oid, oprowner oid, oprkind char, oprcanmerge bool, oprcanhash bool, "
       "oprleft oid, oprright oid, oprresult oid, oprcom oid, oprnegate oid, oprcode regproc, oprrest regproc, oprjoin "
       "regproc"},
      {"pg_opfamily", 2753, "oid oid, opfmethod oid, opfname name, opfnamespace oid, opfowner oid"},
      {"pg_parameter_acl", 6243, "oid oid, parname, paracl _text"},
      {"pg_partitioned_table", 3350,
       "partrelid oid, partstrat char, partnatts int2, partdefid oid, partattrs int2vector, partclass oidvector, "
       "partcollation oidvector, partexprs"},
      {"pg_policies", 12018,
       "schemaname name, tablename name, policyname name, permissive, roles _name, cmd, qual, with_check"},
      {"pg_policy", 3256,
       "oid oid, polname name, polrelid oid, polcmd char, polpermissive bool, polroles _oid, polqual, polwithcheck"},
      {"pg_proc", 1255,
       "oid oid, proname name, pronamespace oid, proowner oid, prolang oid, procost float4, prorows float4, "
       "provariadic oid, prosupport regproc, prokind char, prosecdef bool, proleakproof bool, proisstrict bool, "
       "proretset bool, provolatile char, proparallel char, pronargs int2, pronargdefaults int2, prorettype oid, "
       "proargtypes oidvector, proallargtypes _oid, proargmodes _char, proargnames _text, proargdefaults, protrftypes "
       "_oid, prosrc, probin, prosqlbody, proconfig _text, proacl _text"},
      {"pg_publication", 6104,
       "oid oid, pubname name, pubowner oid, puballtables bool, pubinsert bool, pubupdate bool, pubdelete bool, "
       "pubtruncate bool, pubviaroot bool"},
      {"pg_publication_namespace", 6237, "oid oid, pnpubid oid, pnnspid oid"},
      {"pg_publication_rel", 6106, "oid oid, prpubid oid, prrelid oid, prqual, prattrs int2vector"},
      {"pg_publication_tables", 12068, "pubname name, schemaname name, tablename name, attnames _name, rowfilter"},
      {"pg_range", 3541,
       "rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid, rngsubopc oid, rngcanonical regproc, "
       "rngsubdiff regproc"},
      {"pg_seclabel", 3596, "objoid oid, classoid oid, objsubid int4, provider, label"},
      {"pg_sequence", 2224,
       "seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8, seqmin int8, seqcache int8, "
       "seqcycle bool"},
      {"pg_sequences", 12048,
       "schemaname name, sequencename name, sequenceowner name, data_type regtype, start_value int8, min_value int8, "
       "max_value int8, increment_by int8, cycle bool, cache_size int8, last_value int8"},
      {"pg_shdepend", 1214,
       "dbid oid, classid oid, objid oid, objsubid int4, refclassid oid, refobjid oid, deptype char"},
      {"pg_shdescription", 2396, "objoid oid, classoid oid, description"},
      {"pg_statistic_ext", 3381,
       "oid oid, stxrelid oid, stxname name, stxnamespace oid, stxowner oid, stxkeys int2vector, stxstattarget int2, "
       "stxkind _char, stxexprs"},
      {"pg_subscription", 6100,
       "oid oid, subdbid oid, subskiplsn, subname name, subowner oid, subenabled bool, subbinary bool, substream char, "
       "subtwophasestate char, subdisableonerr bool, subpasswordrequired bool, subrunasowner bool, subconninfo, "
       "subslotname name, subsynccommit, subpublications _text, suborigin"},
      {"pg_trigger", 2620,
       "oid oid, tgrelid oid, tgparentid oid, tgname name, tgfoid oid, tgtype int2, tgenabled char, tgisinternal bool, "
       "tgconstrrelid oid, tgconstrindid oid, tgconstraint oid, tgdeferrable bool, tginitdeferred bool, tgnargs int2, "
       "tgattr int2vector, tgargs bytea, tgqual, tgoldtable name, tgnewtable name"},
      {"pg_ts_config", 3602, "oid oid, cfgname name, cfgnamespace oid, cfgowner oid, cfgparser oid"},
      {"pg_ts_dict", 3600,
       "oid oid, dictname name, dictnamespace oid, dictowner oid, dicttemplate oid, dictinitoption"},
      {"pg_ts_parser", 3601,
       "oid oid, prsname name, prsnamespace oid, prsstart regproc, prstoken regproc, prsend regproc, prsheadline "
       "regproc, prslextype regproc"},
      {"pg_ts_template", 3764, "oid oid, tmplname name, tmplnamespace oid, tmplinit regproc, tmpllexize regproc"},
      {"pg_user_mappings", 12338, "umid oid, srvid oid, srvname name, umuser oid, usename name, umoptions _text"},
  };
}

}  // namespace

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
