#include "catalog/schema.h"

#include <initializer_list>
#include <string_view>
#include <utility>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin::catalog {
namespace {

// The first two are those of Iceberg's JDBC catalog. $BYTES is for what may not be UTF-8, as a file's name or a
// rejected row.
constexpr std::string_view kTables = R"sql(
CREATE TABLE IF NOT EXISTS iceberg_tables (
  catalog_name $NAME NOT NULL,
  table_namespace $NAME NOT NULL,
  table_name $NAME NOT NULL,
  metadata_location $PATH,
  previous_metadata_location $PATH,
  iceberg_type VARCHAR(5),
  PRIMARY KEY (catalog_name, table_namespace, table_name));

CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
  catalog_name $NAME NOT NULL,
  namespace $NAME NOT NULL,
  property_key $NAME NOT NULL,
  property_value $PATH,
  PRIMARY KEY (catalog_name, namespace, property_key));

CREATE TABLE moulin_settings (name $TEXT PRIMARY KEY, value $TEXT NOT NULL, checksum $INT NOT NULL DEFAULT 0);

CREATE TABLE moulin_commits (id $TEXT PRIMARY KEY, made_at $INT NOT NULL, format_version $INT NOT NULL) $BY_KEY;

CREATE TABLE moulin_objects (
  id $INT PRIMARY KEY,
  kind $TEXT NOT NULL,
  db $TEXT NOT NULL,
  name $TEXT NOT NULL,
  version $INT NOT NULL,
  definition $TEXT NOT NULL,
  created_at $INT NOT NULL,
  modified_at $INT NOT NULL,
  role_id $INT NOT NULL DEFAULT 0,
  checksum $INT NOT NULL DEFAULT 0);
CREATE UNIQUE INDEX moulin_objects_by_name ON moulin_objects (kind, lower(db), lower(name));

CREATE TABLE moulin_tables (
  id $INT PRIMARY KEY,
  db $TEXT NOT NULL,
  name $TEXT NOT NULL,
  version $INT NOT NULL,
  last_txn $INT NOT NULL,
  watermark $INT NOT NULL,
  oldest_txn $INT NOT NULL,
  base_metadata $TEXT NOT NULL,
  change_metadata $TEXT NOT NULL,
  binlog_metadata $TEXT NOT NULL,
  created_at $INT NOT NULL,
  dropped_at $INT,
  inlined $INT NOT NULL DEFAULT 0,
  role_id $INT NOT NULL DEFAULT 0,
  checksum $INT NOT NULL DEFAULT 0);
CREATE UNIQUE INDEX moulin_tables_by_name ON moulin_tables (lower(db), lower(name)) WHERE dropped_at IS NULL;

CREATE TABLE moulin_transactions (
  table_id $INT NOT NULL,
  txn $INT NOT NULL,
  committed_at $INT NOT NULL,
  operation $TEXT NOT NULL,
  row_count $INT NOT NULL,
  direct $INT NOT NULL,
  schema_id $INT NOT NULL,
  base_snapshot_id $INT,
  merge_rules $TEXT NOT NULL,
  checksum $INT NOT NULL DEFAULT 0,
  PRIMARY KEY (table_id, txn)) $BY_KEY;

CREATE TABLE moulin_inlined_rows (
  table_id $INT NOT NULL,
  txn $INT NOT NULL,
  checksum $INT NOT NULL,
  body $BYTES NOT NULL,
  PRIMARY KEY (table_id, txn));
CREATE TABLE moulin_loads (
  table_id $INT NOT NULL,
  url $BYTES NOT NULL,
  size $INT NOT NULL,
  version $BYTES NOT NULL,
  loaded_version $BYTES NOT NULL,
  status $TEXT NOT NULL,
  error $BYTES NOT NULL,
  rows_loaded $INT NOT NULL,
  rows_rejected $INT NOT NULL,
  txn $INT,
  loaded_at $INT NOT NULL,
  checksum $INT NOT NULL DEFAULT 0
  $KEYED_BY_URL;

CREATE TABLE moulin_load_errors (
  table_id $INT NOT NULL,
  url $BYTES NOT NULL,
  line $INT,
  column_name $BYTES NOT NULL,
  error $BYTES NOT NULL,
  raw $BYTES NOT NULL,
  loaded_at $INT NOT NULL,
  checksum $INT NOT NULL DEFAULT 0);
CREATE INDEX moulin_load_errors_by_file ON moulin_load_errors (table_id, $URL);

CREATE TABLE moulin_checkpoints (
  owner_id $INT NOT NULL,
  name $TEXT NOT NULL,
  body $BYTES NOT NULL,
  checksum $INT NOT NULL DEFAULT 0,
  PRIMARY KEY (owner_id, name)) $BY_KEY;

CREATE TABLE moulin_jobs (
  id $TEXT NOT NULL,
  type $TEXT NOT NULL,
  status $TEXT NOT NULL,
  statement $BYTES NOT NULL,
  started_at $INT NOT NULL,
  ended_at $INT NOT NULL,
  input_bytes $INT NOT NULL,
  row_count $INT NOT NULL,
  error $BYTES NOT NULL,
  cluster $TEXT NOT NULL,
  tag $TEXT NOT NULL,
  role_id $INT NOT NULL DEFAULT 0,
  checksum $INT NOT NULL DEFAULT 0);
CREATE INDEX moulin_jobs_by_start ON moulin_jobs (started_at);

CREATE TABLE moulin_queries (
  role_id $INT NOT NULL,
  bytes_through $INT NOT NULL,
  made_at $INT NOT NULL,
  body $TEXT NOT NULL,
  checksum $INT NOT NULL DEFAULT 0,
  PRIMARY KEY (role_id, bytes_through));
CREATE INDEX moulin_queries_by_time ON moulin_queries (made_at);

CREATE TABLE moulin_events (
  id $SERIAL,
  table_id $INT NOT NULL,
  kind $TEXT NOT NULL,
  made_at $INT NOT NULL,
  body $TEXT NOT NULL,
  checksum $INT NOT NULL DEFAULT 0);
CREATE INDEX moulin_events_by_time ON moulin_events (kind, made_at);
CREATE INDEX moulin_events_by_table ON moulin_events (table_id, kind, id);

CREATE TABLE moulin_states (
  kind $TEXT NOT NULL,
  name $TEXT NOT NULL,
  made_at $INT NOT NULL,
  body $TEXT NOT NULL,
  checksum $INT NOT NULL DEFAULT 0,
  PRIMARY KEY (kind, name)) $BY_KEY;

CREATE TABLE moulin_garbage (
  id $SERIAL,
  url $BYTES NOT NULL,
  not_before $INT NOT NULL,
  checksum $INT NOT NULL DEFAULT 0);
)sql";

struct Trigger {
  std::string_view name;
  std::string_view event;
  /// A statement for each row of iceberg_tables, where $REFUSE is an expression that fails with `refusal`.
  std::string_view action;
  std::string_view refusal;
};

// Moulin moves its own row first, so a pointer that differs from that row was swapped by another engine. That
// cannot work out the pointer's half of the row's checksum, which is then cleared.
constexpr Trigger kTriggers[] = {{"moulin_guard_swap", "BEFORE UPDATE", R"sql(
  $CALL $REFUSE FROM moulin_tables
  WHERE lower(db) = lower(OLD.table_namespace $ASCII) AND dropped_at IS NULL
    AND lower(OLD.table_name $ASCII) IN (lower(name), lower(name) || '_change_', lower(name) || '_binlog_')
    AND OLD.metadata_location IN (base_metadata, change_metadata, binlog_metadata)
    AND (change_metadata <> '' OR binlog_metadata <> ''
         OR NEW.table_name <> OLD.table_name OR NEW.table_namespace <> OLD.table_namespace))sql",
                                  "only Moulin may rename its tables, or write one that has a key or a binlog"},
                                 {"moulin_guard_owned", "BEFORE UPDATE", R"sql(
  $CALL $REFUSE FROM moulin_tables t, moulin_checkpoints c
  WHERE lower(db) = lower(OLD.table_namespace $ASCII) AND lower(t.name) = lower(OLD.table_name $ASCII)
    AND dropped_at IS NULL AND base_metadata = OLD.metadata_location AND c.name = 'owns/' || t.id)sql",
                                  "only Moulin may write a table that it keeps equal to its source"},
                                 {"moulin_guard_drop", "BEFORE DELETE", R"sql(
  $CALL $REFUSE FROM moulin_tables
  WHERE lower(db) = lower(OLD.table_namespace $ASCII) AND dropped_at IS NULL
    AND OLD.table_name IN (name, name || '_change_', name || '_binlog_')
    AND OLD.metadata_location IN (base_metadata, change_metadata, binlog_metadata))sql",
                                  "only Moulin may drop its tables"},
                                 {"moulin_follow_swap", "AFTER UPDATE OF metadata_location", R"sql(
  UPDATE moulin_tables
  SET base_metadata = NEW.metadata_location, version = version + 1, checksum = checksum & 4294967295
  WHERE lower(db) = lower(OLD.table_namespace $ASCII) AND lower(name) = lower(OLD.table_name $ASCII)
    AND dropped_at IS NULL AND base_metadata = OLD.metadata_location)sql"}};

constexpr std::string_view kPostgresOnly = R"sql(
ALTER TABLE iceberg_tables ADD COLUMN IF NOT EXISTS iceberg_type VARCHAR(5);

CREATE TABLE moulin_servers (note TEXT NOT NULL, token BIGINT NOT NULL);

-- Tells the lake from another, however its URL is spelled.
INSERT INTO moulin_settings (name, value) VALUES ('lake_id', gen_random_uuid());

-- The functions are to find this schema's tables, whoever calls them.
SELECT set_config('search_path', quote_ident(current_schema()), true);

CREATE FUNCTION moulin_refuse(reason TEXT) RETURNS void LANGUAGE plpgsql AS $$
BEGIN RAISE EXCEPTION '%', reason; END $$;

-- Other engines wait for the lock that Moulin's writers hold.
CREATE FUNCTION moulin_one_writer() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN PERFORM pg_advisory_xact_lock(TG_RELID::int, 0); RETURN NULL; END $$;
CREATE TRIGGER moulin_one_writer BEFORE INSERT OR UPDATE OR DELETE ON iceberg_tables
EXECUTE FUNCTION moulin_one_writer();
)sql";

std::string Spelled(std::string sql, std::initializer_list<std::pair<std::string_view, std::string_view>> words) {
  for (const auto& [word, spelling] : words) {
    for (size_t at = 0; (at = sql.find(word, at)) != std::string::npos; at += spelling.size()) {
      sql.replace(at, word.size(), spelling);
    }
  }
  return sql;
}

std::string CommonPart() {
  return Formatted("{}INSERT INTO moulin_settings (name, value) VALUES ('format_version', '{}');\n", kTables,
                   kFormatVersion);
}

}  // namespace

void CheckFormat(const std::string& version) {
  if (ParseInteger(version).value_or(INT64_MAX) <= kFormatVersion) return;
  throw InputError("this lake has format version {}, and this Moulin reads up to version {}; use a newer Moulin",
                   version, kFormatVersion);
}

std::string InDialect(const std::string& sql, Dialect dialect) {
  if (dialect == Dialect::kSqlite) {
    return Spelled(sql, {{"$NAME", "VARCHAR(255)"},
                         {"$PATH", "VARCHAR(1000)"},
                         {"$TEXT", "TEXT"},
                         {"$BYTES", "TEXT"},
                         {"$INT", "INTEGER"},
                         {"$SERIAL", "INTEGER PRIMARY KEY AUTOINCREMENT"},
                         {"$BY_KEY", "WITHOUT ROWID"},
                         {"$KEYED_BY_URL", ", PRIMARY KEY (table_id, url)) WITHOUT ROWID"},
                         {"$URL", "url"},
                         {"$CALL", "SELECT"},
                         {" $ASCII", ""}});
  }
  // Under the collation C, text sorts by its bytes and lower() changes only ASCII, as in SQLite. An index entry holds
  // at most 2,704 bytes, and a path may be longer. Writers take turns, so ids from a sequence commit in order.
  return Spelled(sql, {{"$NAME", "$TEXT"},
                       {"$PATH", "$TEXT"},
                       {"$TEXT", "TEXT $ASCII"},
                       {"$BYTES", "BYTEA"},
                       {"$INT", "BIGINT"},
                       {"$SERIAL", "BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY"},
                       {"$BY_KEY", ""},
                       {"$KEYED_BY_URL", "); CREATE INDEX moulin_loads_by_file ON moulin_loads (table_id, $URL)"},
                       {"$URL", kUrlStart},
                       {"$CALL", "PERFORM"},
                       {"$ASCII", R"(COLLATE "C")"}});
}

std::string SqliteSchema() {
  std::string sql = CommonPart();
  for (const Trigger& trigger : kTriggers) {
    sql += Formatted(
        "CREATE TRIGGER {} {} ON iceberg_tables WHEN OLD.catalog_name = 'moulin' BEGIN {}; END;\n", trigger.name,
        trigger.event,
        Spelled(std::string(trigger.action), {{"$REFUSE", Formatted("RAISE(ABORT, '{}')", trigger.refusal)}}));
  }
  return InDialect(sql, Dialect::kSqlite);
}

std::string PostgresSchema() {
  std::string sql = CommonPart() + std::string(kPostgresOnly);
  for (const Trigger& trigger : kTriggers) {
    sql += Formatted(
        "CREATE FUNCTION {0}() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$\n"
        "BEGIN {2}; RETURN coalesce(NEW, OLD); END $$;\n"
        "CREATE TRIGGER {0} {1} ON iceberg_tables FOR EACH ROW WHEN (OLD.catalog_name = 'moulin') "
        "EXECUTE FUNCTION {0}();\n",
        trigger.name, trigger.event,
        Spelled(std::string(trigger.action), {{"$REFUSE", Formatted("moulin_refuse('{}')", trigger.refusal)}}));
  }
  return InDialect(sql, Dialect::kPostgres);
}

std::vector<std::string> CatalogTables() {
  constexpr std::string_view kCreate = "CREATE TABLE ";
  std::vector<std::string> names;
  for (size_t at = 0; (at = kTables.find(kCreate, at)) != std::string_view::npos;) {
    at = kTables.find(" (", at);
    const size_t start = kTables.rfind(' ', at - 1) + 1;
    names.emplace_back(kTables.substr(start, at - start));
  }
  return names;
}

}  // namespace moulin::catalog
