#include <gmock/gmock.h>

#include "sql/postgres/dialect.h"
#include "sql/postgres/relations.h"
#include "sql/postgres/settings.h"
#include "sql/postgres/types.h"
#include "support/test_lake.h"

namespace moulin::testing {
namespace {

using sql::FromPostgres;
using ::testing::ElementsAre;

class PostgresSql : public LakeTest {
 protected:
  std::vector<std::string> Ask(const std::string& text) { return Sql(FromPostgres(text)); }
  std::vector<std::string> NamesOf(const std::string& text) {
    return session_->Describe({FromPostgres(text)}).columns.names;
  }
  sql::PostgresSettings& Settings() { return sql::PostgresSettings::Of(session_->DuckDb()); }
};

TEST(PostgresDialect, LeavesOrdinaryStatementsAsTheyAre) {
  for (const std::string text : {
           "",
           "/* first */ SELECT Name, oid, a ~ 'b', 1 / 2, x LIKE 'a\\_' FROM Things WHERE id = $1 -- last",
           "SELECT 'pg_catalog.pg_class ::regclass version()', $$ current_setting('a') $$, \"version\"",
           "SELECT pg_class, t.pg_type, region AS name FROM pg_things t WHERE a ~ 'b'",
           "SELECT t.version(), CAST(a AS region), '{\"a\": 1}'::JSON, '{a: 1}'::STRUCT(a INT) FROM t",
           "WITH pg_class AS (SELECT 1 / 2 AS a) SELECT * FROM pg_class",
           "WITH x AS (SELECT 1), quote_ident(a) AS (SELECT 1) SELECT * FROM t AS version(a)",
           "SELECT * FROM sales.pg_class, information_schema.pipes, system.information_schema.tables",
           "INSERT INTO version (a) VALUES (1)",
           "CREATE VIEW v AS SELECT version(), relname FROM pg_catalog.pg_class",
           "CREATE TABLE t (a TEXT DEFAULT version(), b INT DEFAULT CAST(1 AS INT))",
           "CREATE DYNAMIC TABLE t AS SELECT current_setting('TimeZone')",
           "SELECT * FROM pg_class WHERE (",
           "SELECT 'never closed",
       }) {
    EXPECT_EQ(FromPostgres(text), text);
  }
}

TEST(PostgresDialect, TakesEveryPrefixOfAQuery) {
  const std::string text =
      "SELECT pg_catalog.format('%I', c.oid::regclass), $1::oid[], '{a,\"b\"}'::text[], version(), i.*, indkey[0] FROM "
      "pg_catalog.pg_class c, pg_index i, unnest(indkey) k WHERE relname OPERATOR(pg_catalog.~) 'a' COLLATE "
      "pg_catalog.default AND relkind = ANY('{r}')";
  for (size_t size = 0; size <= text.size(); ++size) {
    EXPECT_NO_THROW(FromPostgres(text.substr(0, size))) << size;
    EXPECT_NO_THROW(FromPostgres(text.substr(size))) << size;
  }
}

TEST(PostgresDialect, TakesLongChainsAndDeepBracketsInItsStride) {
  std::string casts = "SELECT oid";
  for (int i = 0; i < 200; ++i) casts += "::int";
  EXPECT_THAT(FromPostgres(casts + " FROM pg_am"), ::testing::HasSubstr(sql::pg::kRelationFunction));
  std::string calls = "SELECT ";
  for (int i = 0; i < 200'000; ++i) calls += "quote_ident(";
  EXPECT_EQ(FromPostgres(calls), calls);
}

TEST_F(PostgresSql, AQueryOfTheCatalogHasPostgresOperators) {
  const std::string operators = R"(SELECT 'abc' ~ 'b', 'abc' !~ 'b', 7 / 2, 'a_' LIKE 'a\_', 'abc' SIMILAR TO 'b')";
  EXPECT_THAT(Ask(operators + " FROM pg_database"), ElementsAre("true|false|3|true|false"));
  EXPECT_THAT(Ask(operators), ElementsAre("false|true|3.5|false|false"));
  EXPECT_THAT(Ask("SELECT 'abc' ~* 'B', 'abc' !~* 'B', ~1, 7.0 / 2 FROM pg_database"),
              ElementsAre("true|false|-2|3.5"));
}

TEST_F(PostgresSql, ItsFunctionsWorkBesideAUsersTableAndChangeNothingElse) {
  Sql("CREATE TABLE t (a INT, b TEXT)");
  Ask("INSERT INTO t VALUES (7, current_setting('server_encoding'))");
  const std::string query = "SELECT a / 2 AS Half, quote_ident(b), b ~ 'T' AS whole FROM t";
  EXPECT_THAT(Ask(query), ElementsAre("3.5|\"UTF8\"|false"));
  EXPECT_THAT(NamesOf(query), ElementsAre("Half", "quote_ident", "whole"));
}

TEST_F(PostgresSql, AUsersTableOrColumnKeepsItsName) {
  Sql("CREATE TABLE pg_user (oid INT, name TEXT, \"user\" TEXT); INSERT INTO pg_user VALUES (1, 'a', 'b')");
  EXPECT_THAT(Ask("SELECT oid, name, user FROM pg_user"), ElementsAre("1|a|b"));
  EXPECT_THAT(Ask("SELECT rolname, user FROM pg_catalog.pg_roles"), ElementsAre("admin|admin"));
}

TEST_F(PostgresSql, AQueryOfTheCatalogCanFillATable) {
  Ask("CREATE TABLE names AS SELECT typname, typtype FROM pg_type WHERE oid = 'integer'::regtype");
  Ask("INSERT INTO names (SELECT typname, typtype FROM pg_catalog.pg_type WHERE typname ~ 'uuid')");
  Ask("DELETE FROM names WHERE typname IN (SELECT typname FROM pg_type WHERE typelem <> 0)");
  EXPECT_THAT(Sql("FROM names ORDER BY 1"), ElementsAre("int4|b", "uuid|b"));
}

TEST_F(PostgresSql, ColumnsHavePostgresNames) {
  EXPECT_THAT(
      NamesOf("SELECT 1, count(*), max(oid)::text AS Most, 'a'::text, version(), coalesce(1, 2), EXISTS (SELECT 1), "
              "CASE WHEN true THEN 1 END, (SELECT 1 AS \"One\"), 'pg_class'::regclass FROM pg_class"),
      ElementsAre("?column?", "count", "most", "text", "version", "coalesce", "exists", "case", "One", "regclass"));
}

TEST_F(PostgresSql, ArrayLiteralsAreLists) {
  EXPECT_THROW(Ask(R"(SELECT '{"a": 1}'::text[])"), InputError);
  EXPECT_THAT(Ask(R"(SELECT ('{" a\\b]"}'::text[])[1], ('[{a: 1}]'::STRUCT(a INT)[])[1].a)"),
              ElementsAre(R"( a\b]|1)"));
  EXPECT_THAT(Ask(R"(SELECT '{a b, "it''s, \"x\"",NULL,"NULL",""}'::text[] = ['a b', 'it''s, "x"', NULL, 'NULL', ''])"),
              ElementsAre("true"));
  EXPECT_THAT(Ask("SELECT 2 = ANY('{1,2}'), 2 <> ALL('{1,2}'), 2 = ANY('{}'), TRY_CAST('{1}' AS int[]), '{}'::int[]"),
              ElementsAre("true|false|false|NULL|[]"));
}

TEST_F(PostgresSql, BytesAreInHexadecimalOnlyAsBytea) {
  EXPECT_THAT(Ask(R"(SELECT hex('\x00ff'::bytea), hex(CAST('\x' AS BYTEA)), hex('\x00ff'::BLOB), '\x00ff')"),
              ElementsAre(R"(00FF||006666|\x00ff)"));
}

TEST_F(PostgresSql, AColumnNeedsNoQuotesWhereOnlyDuckDbReservesItsName) {
  Sql(R"(CREATE TABLE t ("at" INT, "show" INT[]))");
  Ask("INSERT INTO t (at, show) VALUES (1, '{}')");
  Ask("UPDATE t SET at = 2, show = '{3,NULL}' WHERE at IS NOT NULL");
  EXPECT_THAT(Ask("SELECT at, show FROM t ORDER BY at"), ElementsAre("2|[3, NULL]"));
  EXPECT_THAT(NamesOf("SELECT datname name, oid source FROM pg_database"), ElementsAre("name", "source"));
}

TEST_F(PostgresSql, AnAggregateKeepsItsOrderAndFilter) {
  EXPECT_THAT(
      Ask("SELECT json_agg(name ORDER BY name DESC) FILTER (WHERE name ~ '^Asia/Tok|^UTC$') FROM pg_timezone_names"),
      ElementsAre(R"(["UTC","Asia/Tokyo"])"));
}

TEST_F(PostgresSql, AnyFunctionCanBeATable) {
  EXPECT_THAT(Ask("SELECT k.x, k.n, o.option_value, s FROM information_schema._pg_expandarray(ARRAY[5]) k, "
                  "pg_catalog.pg_options_to_table(ARRAY['a=b=c']) o, generate_series(2, 2) s"),
              ElementsAre("5|1|b=c|2"));
}

class OneSession final : public sql::ServedSessions {
 public:
  std::vector<sql::ServedSession> List() override { return {{.statement = "FROM t", .statement_started_at = 1}}; }
  void Stop(int32_t process, bool /*ends*/) override { ADD_FAILURE() << "a listing stopped " << process; }
};

TEST_F(PostgresSql, EveryRelationGivesValuesOnlyToItsOwnColumns) {
  OneSession served;
  Settings().served = &served;
  Sql("CREATE TABLE t (id INT PRIMARY KEY, a DECIMAL(9, 2) DEFAULT 1 COMMENT 'b'); CREATE VIEW v AS FROM t;"
      "CREATE DYNAMIC TABLE d AS FROM v; CREATE USER u PASSWORD NULL; CREATE ROLE r; GRANT r TO u");
  table::Transaction transaction(Lake());
  duckdb::ClientContext& client = session_->DuckDb();
  for (const sql::pg::CatalogRelation& relation : sql::pg::AllRelations()) {
    Ask(Formatted("SELECT * FROM {}.{}", relation.schema, relation.name));
    if (relation.fill == nullptr) continue;
    sql::pg::CatalogRows rows;
    sql::StatementState::Of(client).Start(&transaction);
    client.RunFunctionInTransaction([&] { relation.fill(sql::pg::Contents::Of(client), rows); });
    sql::StatementState::Of(client).Start(nullptr);
    EXPECT_FALSE(rows.empty()) << relation.name;
    for (const sql::pg::NamedValue& value : rows | std::views::join)
      EXPECT_EQ(std::ranges::count(relation.columns, value.column, &sql::pg::CatalogColumn::name), 1) << value.column;
  }
}

TEST(PostgresOids, TwoObjectsNeverShareOne) {
  sql::pg::OidPool pool;
  std::set<sql::pg::Oid> oids;
  // Enough for several of their hashes to be the same.
  constexpr int64_t kObjects = 200'000;
  for (int64_t id = 1; id <= kObjects; ++id) oids.insert(pool.Take(id * 7'919'000'003));
  EXPECT_EQ(oids.size(), kObjects);
  EXPECT_GE(*oids.begin(), 16384U);
  EXPECT_LT(*oids.rbegin(), 1U << 31);
}

TEST_F(PostgresSql, SettingsTakeOnlyWhatCanBeHonoured) {
  for (const auto& [name, given, shown] : std::vector<std::tuple<const char*, const char*, const char*>>{
           {"CLIENT_ENCODING", "'utf-8'", "UTF8"},
           {"datestyle", "iso", "ISO, MDY"},
           {"statement_timeout", "120000", "2min"},
           {"transaction_isolation", "READ COMMITTED", "repeatable read"},
           {"timezone", "Europe/Paris", "Europe/Paris"},
           {"timezone", "GMT-02:00", "Etc/GMT-2"},
           {"timezone", "-5", "Etc/GMT+5"},
           {"search_path", "\"$user\", public, pg_catalog", "main"},
           {"search_path", "Sales, \"A b\"", "sales, \"A b\""},
           {"app.tenant", "7", "7"}}) {
    Settings().Set(name, given);
    EXPECT_EQ(Settings().Get(name), shown);
  }
  EXPECT_EQ(Settings().TimeLimit("statement_timeout"), 2 * kMinute);
  for (const auto& [name, given] :
       std::vector<std::pair<const char*, const char*>>{{"client_encoding", "LATIN1"},
                                                        {"DateStyle", "German"},
                                                        {"transaction_isolation", "serializable"},
                                                        {"standard_conforming_strings", "off"},
                                                        {"statement_timeout", "-1"},
                                                        {"statement_timeout", "nan"},
                                                        {"TimeZone", "Mars/Olympus"},
                                                        {"server_version", "9"},
                                                        {"memory_limit", "1GB"}}) {
    EXPECT_THROW(Settings().Set(name, given), InputError) << name;
  }
}

TEST_F(PostgresSql, SettingsGoBackAtTheEndOfATransactionAndAtAReset) {
  Settings().Set("TimeZone", "Asia/Tokyo");
  Settings().KeepAsInitial();
  Ask("SELECT set_config('TimeZone', 'UTC', true), set_config('app.a', 'b', false)");
  EXPECT_THAT(Sql("SELECT hour(to_timestamp(0))"), ElementsAre("0"));
  Settings().EndTransaction(true);
  EXPECT_THAT(Ask("SELECT hour(to_timestamp(0)), current_setting('app.a')"), ElementsAre("9|b"));
  Settings().Set("TimeZone", "UTC");
  Settings().ResetAll();
  EXPECT_THAT(Ask("SELECT current_setting('timezone'), current_setting('app.a', true)"),
              ElementsAre("Asia/Tokyo|NULL"));
}

TEST_F(PostgresSql, PublicIsOnTheSearchPathOnlyIfItExists) {
  const std::string set = "SELECT set_config('search_path', 'public, main', false)";
  EXPECT_THAT(Ask(set), ElementsAre("main"));
  Sql("CREATE DATABASE public");
  EXPECT_THAT(Ask(set), ElementsAre("public, main"));
}

TEST_F(PostgresSql, TheFirstDatabaseOfTheSearchPathThatExistsIsTheCurrentOne) {
  Sql("CREATE DATABASE Sales; CREATE TABLE t (a INT)");
  Ask("SELECT set_config('search_path', 'absent, sales', false)");
  EXPECT_THAT(Ask("SELECT current_schema(), current_schemas(false), count(*) FROM t"), ElementsAre("Sales|[Sales]|0"));
}

TEST(PostgresTypes, EachThatCanBeHeldComesBackAsItselfOrAsItsKin) {
  const std::map<std::string, std::string> kin = {{"char", "text"},    {"name", "text"}, {"bpchar", "text"},
                                                  {"varchar", "text"}, {"oid", "int8"},  {"jsonb", "json"},
                                                  {"bit", "varbit"}};
  for (const sql::PostgresType& type : sql::AllPostgresTypes()) {
    EXPECT_EQ(sql::FindPostgresType(SqlSpelling(type)), &type) << type.name;
    const auto held = sql::DuckDbTypeOf(type.oid);
    if (!held) continue;
    const std::string prefix = type.element != 0 ? "_" : "";
    const std::string base = type.name.substr(prefix.size());
    EXPECT_EQ(sql::PostgresTypeOf(*held).name, prefix + (kin.contains(base) ? kin.at(base) : base));
  }
}

}  // namespace
}  // namespace moulin::testing
