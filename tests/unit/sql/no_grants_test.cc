// Every statement, table function and system table, as a user who has been granted nothing.

#include <regex>

#include "sql/statements/statements.h"
#include "sql/system_tables/system_tables.h"
#include "storage/url.h"
#include "support/test_lake.h"

namespace moulin::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

/// What follows a statement's first words, by a pattern of those. The first that matches is taken.
struct Ending {
  const char* pattern;
  std::vector<const char*> texts;
  /// Whether it only lists, or changes only its session. All others have to be refused.
  bool is_allowed = false;
};

const std::vector<Ending>& Endings() {
  static const std::vector<Ending> kEndings = {
      {"SHOW (TABLES|VIEWS|PIPES|STREAMS|.*VOLUMES|DYNAMIC TABLES|MATERIALIZED VIEWS)",
       {"IN vault", "IN WORKSPACE moulin"},
       true},
      {"SHOW (DATABASES|SCHEMAS|JOBS|USERS|ROLES|GRANTS|INDEXES|STATISTICS)", {""}, true},
      {"USE", {"vault"}, true},
      {"USE VCLUSTER", {"DEFAULT"}, true},
      {"SHOW (SERVERS|VCLUSTERS|.*CONNECTIONS)", {""}},
      {".* (VCLUSTER|CONNECTION)", {"secret"}},
      {"SHOW INDEX", {"FROM vault.secret"}},
      {"SHOW VOLUME DIRECTORY|(DROP|DESC.*|SHOW CREATE) .*VOLUME", {"vault.secret_files"}},
      {"ALTER .*VOLUME", {"vault.secret_files REFRESH"}},
      {"CREATE .*VOLUME", {"vault.secret_files LOCATION 'in'"}},
      {"(EXPLAIN )?CREATE (OR REPLACE )?(DYNAMIC TABLE|MATERIALIZED VIEW)",
       {"vault.secret_copy AS SELECT 1 AS x", "vault.new AS SELECT 1 AS x"}},
      {"ALTER (DYNAMIC TABLE|MATERIALIZED VIEW)",
       {"vault.secret_copy SUSPEND", "vault.secret_copy REFRESH", "vault.secret_copy RENAME TO new",
        "vault.secret_copy SET TARGET_LAG = DOWNSTREAM"}},
      {"COMMENT ON COLUMN", {"vault.secret.id IS 'x'", "vault.secret_view.id IS 'x'"}},
      {"COMMENT ON VIEW", {"vault.secret_view IS 'x'"}},
      {"COMMENT ON .*", {"vault.secret_copy IS 'x'"}},
      {".* (DYNAMIC TABLE|MATERIALIZED VIEW)", {"vault.secret_copy"}},
      {"CREATE (OR REPLACE )?(TABLE|VIEW)", {"vault.new AS SELECT 1 AS x", "new AS SELECT 1 AS x"}},
      {"ALTER TABLE",
       {"vault.secret ADD COLUMN x INT", "vault.secret_view RENAME TO new", "vault.secret_copy RENAME TO new"}},
      {"ALTER VIEW", {"vault.secret_view RENAME TO new"}},
      {".* VIEW", {"vault.secret_view"}},
      {"UNDROP TABLE", {"vault.secret_dropped"}},
      {"(EXPLAIN )?ERASE", {"FROM vault.secret WHERE true"}},
      {"VACUUM|ANALYZE", {"vault.secret", ""}},
      {"DESC|DESCRIBE", {"vault.secret", "vault.secret_view", "vault.secret_stream", "FROM vault.secret"}},
      {"DROP TABLE|TRUNCATE|OPTIMIZE|SHOW CREATE TABLE|SHOW TBLPROPERTIES", {"vault.secret"}},
      {"CREATE (DATABASE|SCHEMA)", {"new", "IF NOT EXISTS vault"}},
      {"DROP (DATABASE|SCHEMA)", {"vault CASCADE"}},
      {"CREATE (UNIQUE )?INDEX", {"i ON vault.secret (id)"}},
      {"DROP INDEX", {"secret_index ON vault.secret"}},
      {"COPY .*", {"vault.secret FROM VOLUME vault.secret_files USING CSV"}},
      {"CREATE .*PIPE", {"vault.new AS COPY INTO vault.secret FROM VOLUME vault.secret_files USING CSV"}},
      {"ALTER PIPE",
       {"vault.secret_pipe REFRESH", "vault.secret_pipe SKIP", "vault.secret_pipe RESYNC",
        "vault.secret_pipe SET PIPE_EXECUTION_PAUSED = true"}},
      {".* PIPE", {"vault.secret_pipe"}},
      {"CREATE .*STREAM", {"vault.new ON vault.secret", "new ON vault.secret"}},
      {"ALTER STREAM", {"vault.secret_stream RESET", "vault.secret_stream ACK THROUGH 1"}},
      {".* STREAM", {"vault.secret_stream"}},
      {"CALL .*(_tag|_transaction|register_table)", {"('vault.secret', '1')"}},
      {"CALL .*", {"('vault.secret')"}},
      {"CREATE USER|ALTER (USER|ROLE)", {"secret_user PASSWORD 'x'"}},
      {"CREATE ROLE", {"new"}},
      {"DROP (USER|ROLE)", {"secret_user"}},
      {"GRANT",
       {"admin TO nobody", "SELECT ON vault.secret TO nobody", "ALL ON DATABASE moulin TO nobody",
        "SELECT ON ALL TABLES IN SCHEMA vault TO nobody"}},
      {"REVOKE", {"admin FROM secret_user", "SELECT ON DATABASE vault FROM secret_user"}},
      {"GRANT OWNERSHIP ON", {"vault.secret TO nobody"}},
      {"REASSIGN OWNED BY", {"secret_user TO nobody"}},
  };
  return kEndings;
}

/// Each name has "secret" in it, and each value and column "planted".
class NoGrants : public LakeTest {
 protected:
  void SetUp() override {
    folder_.Write("in/planted.csv", "id,planted_column\n2,planted\nplanted,planted\n");
    Sql("CREATE DATABASE vault; USE vault;"
        "CREATE TABLE secret (id INT PRIMARY KEY, planted_column TEXT) " +
        std::string(kWithBinlog) +
        ";"
        "CREATE STREAM secret_stream ON secret; INSERT INTO secret VALUES (1, 'planted');"
        "CREATE INDEX secret_index ON secret (planted_column); ANALYZE secret;"
        "CREATE VIEW secret_view AS FROM secret; CREATE DYNAMIC TABLE secret_copy AS FROM secret;"
        "CREATE TABLE secret_dropped (id INT); DROP TABLE secret_dropped; CREATE VCLUSTER secret;"
        "CREATE VOLUME secret_files LOCATION " +
        QuoteString(folder_.Path("in")) +
        ";"
        "CREATE PIPE secret_pipe AS COPY INTO secret FROM VOLUME secret_files USING CSV ON_ERROR = CONTINUE;"
        "ALTER PIPE secret_pipe REFRESH; CREATE USER secret_user PASSWORD 'x'; GRANT SELECT ON DATABASE vault TO "
        "secret_user;"
        "CREATE USER nobody PASSWORD 'x'; OPTIMIZE secret");
    sql::Session recorded(Lake(), {.user = "secret_user", .client = "test"});
    Sql(recorded, "SELECT 'planted'");
    before_ = Lake().Catalog().Snapshot()->AllVersions(true);
  }

  void TearDown() override {
    EXPECT_EQ(Lake().Catalog().Snapshot()->AllVersions(true), before_);
    LakeTest::TearDown();
  }

  /// Whether the statement is refused. Its rows or its error must show nothing that it did not name itself.
  bool IsRefused(const std::string& statement) {
    const ObjectId nobody = table::FindUser(*Lake().Catalog().Snapshot(), "nobody").value().record.id;
    sql::Session session(
        Lake(),
        {.confined = true, .roots = {storage::FolderUrl(folder_.Path("in"))}, .role = nobody, .user = "nobody"});
    std::string shown;
    bool is_refused = false;
    try {
      shown = Join(Sql(session, statement), "\n");
    } catch (const Error& error) {
      shown = error.what();
      is_refused = dynamic_cast<const sql::ForbiddenError*>(&error) != nullptr;
    }
    EXPECT_THAT(shown, Not(HasSubstr("planted"))) << statement;
    for (const std::string name : {"secret_", "vault"}) {
      if (statement.find(name) == std::string::npos) EXPECT_THAT(shown, Not(HasSubstr(name))) << statement;
    }
    last_shown_ = shown;
    return is_refused;
  }

  catalog::Versions before_;
  std::string last_shown_;
};

TEST_F(NoGrants, EveryStatementIsRefusedOrShowsNothing) {
  for (const sql::Syntax& syntax : sql::AllSyntax()) {
    const auto ending = std::ranges::find_if(Endings(), [&](const Ending& one) {
      return std::regex_match(syntax.phrase, std::regex(one.pattern, std::regex::icase));
    });
    ASSERT_NE(ending, Endings().end()) << "add a way to end " << syntax.phrase;
    for (const char* text : ending->texts) {
      const std::string statement = syntax.phrase + " " + text;
      EXPECT_NE(IsRefused(statement), ending->is_allowed) << statement << ": " << last_shown_;
    }
  }
}

TEST_F(NoGrants, EveryWayToATablesRowsIsRefused) {
  for (const std::string source :
       {"secret", "secret AT (VERSION => 1)", "secret FOR TIMESTAMP AS OF now()", "secret$base", "secret$change",
        "secret$binlog", "secret$files", "secret$change$snapshots", "secret$nonsense", "secret_view", "secret_copy",
        "secret_stream", "secret_stream$snapshot"}) {
    for (const std::string start :
         {"FROM", "SELECT count(*) FROM", "EXPLAIN FROM", "SUMMARIZE FROM", "PREPARE p AS FROM"})
      EXPECT_TRUE(IsRefused(start + " vault." + source)) << start << " " << source << ": " << last_shown_;
  }
  for (const char* statement :
       {"INSERT INTO vault.secret VALUES (3, '')",
        "INSERT INTO vault.secret$change (id, _change_action) VALUES (1, 'DELETE')",
        "INSERT OVERWRITE vault.secret VALUES (3, '')", "UPDATE vault.secret SET id = 2", "DELETE FROM vault.secret",
        "MERGE INTO vault.secret USING (SELECT 1 AS id) s USING (id) WHEN MATCHED THEN DELETE",
        "CREATE TEMP TABLE t (x INT)", "FROM VOLUME vault.secret_files USING CSV",
        "SELECT stream_has_data('vault.secret_stream')", "SHOW GRANTS ON vault.secret", "SHOW GRANTS FOR secret_user",
        "SHOW STATISTICS FROM vault.secret"}) {
    EXPECT_TRUE(IsRefused(statement)) << statement << ": " << last_shown_;
  }
  // These would suggest a name.
  for (const char* statement : {"FROM secret", "FROM vault.secre", "DROP TABLE vault.secre", "DESC PIPE vault.secret",
                                "USE vaul", "SHOW ALL TABLES"})
    IsRefused(statement);
}

TEST_F(NoGrants, EveryTableFunctionIsRefusedOrShowsNothing) {
  const std::string view_id = std::to_string(
      Lake().Catalog().Snapshot()->FindObject(catalog::ObjectKind::kView, {"vault", "secret_view"}).value().id.value);
  int calls = 0;
  for (const std::string text : {"vault.secret", "vault.secret_stream", "vault.secret_files", "FROM vault.secret"}) {
    // Named parameters come after those that have only a place.
    const std::string each_call = Formatted(
        "SELECT DISTINCT function_name || '(' || coalesce(list_aggregate([CASE type WHEN 'VARCHAR' THEN {} WHEN "
        "'BIGINT' THEN "
        "if(function_name = 'lake_view', '{}', '1') WHEN 'VARCHAR[]' THEN '[]' ELSE 'NULL' END "
        "FOR type IN parameter_types[:len([1 FOR name IN parameters IF name LIKE 'col_'])]], 'string_agg', ', '), '') "
        "|| ')' "
        "FROM duckdb_functions() WHERE function_type IN ('table', 'table_macro') AND function_name <> "
        "'duckdb_functions'",
        QuoteString(QuoteString(text)), view_id);
    for (const std::string& call : Sql(each_call)) {
      IsRefused("FROM " + call + " LIMIT 10000");
      ++calls;
    }
  }
  EXPECT_GT(calls, 400);
}

TEST_F(NoGrants, EverySystemTableShowsNothing) {
  std::vector<std::string> names =
      Sql("SELECT schema_name || '.' || view_name FROM duckdb_views() WHERE internal AND database_name = 'system' AND "
          "view_name <> 'pg_proc'");
  for (const std::string& name : sql::SystemTableNames()) {
    EXPECT_FALSE(IsRefused("FROM information_schema." + name)) << name;
    EXPECT_EQ(last_shown_, "") << name;
  }
  for (const std::string& name : names) IsRefused("FROM " + name);
}

}  // namespace
}  // namespace moulin::testing
