// Our statements are parsed as they run, so they run here: in a lake of their own, confined as a remote client is, and
// in a transaction that is then undone. Confinement refuses Kafka's clauses before they are parsed.

#include <algorithm>
#include <atomic>
#include <filesystem>

#include "common/format.h"
#include "common/text/text.h"
#include "sql/parse/redaction.h"
#include "sql/session.h"
#include "storage/local/local_store.h"
#include "storage/url.h"
#include "support/temp_folder.h"
#include "table/admin/opened_lake.h"
#include "targets.h"

namespace moulin::fuzz {
namespace {

constexpr std::string_view kSetUp = R"(
  CREATE TABLE t (id INT PRIMARY KEY, s STRING, j JSON) WITH ('binlog.enable' = 'true', 'binlog.format' = 'ROW');
  CREATE TABLE u (id INT, s STRING);
  CREATE STREAM changes ON t;
  INSERT INTO t VALUES (1, 'a', '{"k": 1}');
  CREATE VOLUME v LOCATION 'in';
  CREATE VOLUME spare LOCATION 'in/spare';
  CREATE PIPE p AS COPY INTO u FROM VOLUME v USING CSV)";

constexpr std::string_view kStatements = R"(
  CREATE OR REPLACE TABLE n (id BIGINT NOT NULL, d DATE DEFAULT '2026-03-04' COMMENT 'day', x DECIMAL(10, 2), f FIXED(4),
    m MAP<STRING, ARRAY<STRUCT<a: INT>>>, l VARCHAR(9)[], ts TIMESTAMP WITH TIME ZONE, PRIMARY KEY (id, d) NOT ENFORCED)
    USING iceberg PARTITIONED BY (month(d), truncate(10, id)) COMMENT 'c' TBLPROPERTIES ('sort-order' = 'zorder(x, ts)');
  CREATE TABLE IF NOT EXISTS n (id INT PRIMARY KEY, hits INT, seen TIMESTAMP) PARTITIONED BY (bucket(4, id)) WITH (
    'merge-function' = 'aggregate', 'fields.hits.aggregate-function' = 'sum', 'data-expire.enabled' = 'true',
    'data-expire.field' = 'seen', 'data-expire.retention-time' = '90d', 'write.target-file-size-bytes' = '1048576');
  CREATE TABLE main.n AS SELECT 1 AS `a b`, E'\n' AS c, $x$;$x$ AS d /* why /* nested */ */;
  ALTER TABLE u ADD COLUMN x DECIMAL(12, 2) DEFAULT 1, ALTER COLUMN id TYPE BIGINT, SET PARTITIONED BY (truncate(2, s));
  ALTER TABLE u RENAME COLUMN s TO r;
  ALTER TABLE t SET ('binlog.max_history_nums' = '1');
  COMMENT ON COLUMN t.s IS 'text';
  DROP TABLE IF EXISTS n;
  TRUNCATE TABLE u;
  CREATE DATABASE IF NOT EXISTS db;
  CREATE VIEW w AS SELECT j['k']::STRING FROM t FOR VERSION AS OF 1 x;
  INSERT OVERWRITE u SELECT id, s FROM t AT (VERSION => 1) AS x;
  INSERT INTO t$change (id, _change_action) VALUES (2, 'DELETE');
  SELECT * FROM VOLUME v (id INT, s STRING) USING CSV OPTIONS ('header' = 'true', sep = ',') FILES ('a.csv');
  SELECT * FROM DIRECTORY(VOLUME v);
  COPY INTO t FROM VOLUME v USING CSV REGEXP '.*[.]csv' ON_ERROR = CONTINUE;
  COPY OVERWRITE u FROM (SELECT id + 1 AS id, s FROM VOLUME v USING CSV);
  CREATE EXTERNAL VOLUME x LOCATION 'in/sub' RECURSIVE = true DIRECTORY = (enable = true) COMMENT 'c';
  CREATE PIPE q INGEST_MODE = 'LIST_PURGE' BATCH_INTERVAL_IN_SECONDS = 60 COPY_JOB_HINT = '{"a": "1"}'
    AS COPY INTO t FROM VOLUME spare USING JSON PURGE = true;
  CREATE PIPE q AS INSERT INTO u SELECT id, s FROM changes;
  ALTER PIPE p SET PIPE_EXECUTION_PAUSED = false;
  CREATE STREAM net ON TABLE t PROPERTIES ('type' = 'min_delta', 'show_initial_rows' = 'true');
  ALTER STREAM changes RESET;
  SHOW TABLES IN main LIKE 't%';
  SHOW CREATE TABLE t;
  SHOW PIPES WHERE pipe_name = 'p' LIMIT 1;
  DESCRIBE STREAM changes;
  CREATE INDEX IF NOT EXISTS i ON u USING BLOOM (s);
  ANALYZE u;
  OPTIMIZE u MAJOR;
  CALL system.expire_snapshots('u', older_than => TIMESTAMP '2001-01-01', retain_last => 1);
  CALL create_tag('t', 'audited');
  CREATE VCLUSTER c VCLUSTER_SIZE = 2 COMMENT 'c';
  CREATE STORAGE CONNECTION c TYPE S3 ENDPOINT = 'http://127.0.0.1:9' WITH (ACCESS_KEY = 'a', SECRET_KEY = '${S}'))";

class NoSink final : public sql::ResultSink {
 public:
  void Begin(const std::vector<std::string>& /*names*/) override {}
  void Rows(duckdb::ClientContext& /*context*/, duckdb::DataChunk& /*batch*/) override {}
  void End() override {}
  void Note(const std::string& /*text*/) override {}
};

/// Local files in one folder. A call for any other is not made, and is a fault in confinement.
class FencedStore final : public storage::ObjectStore {
 public:
  explicit FencedStore(std::string folder) : folder_(std::move(folder)) {}

  std::unique_ptr<storage::ObjectReader> Open(const std::string& url) override { return For(url).Open(url); }
  std::unique_ptr<storage::ObjectWriter> Create(const std::string& url) override { return For(url).Create(url); }
  void Sync(const std::vector<std::string>& /*urls*/) override {}
  std::optional<storage::ObjectInfo> Stat(const std::string& url) override { return For(url).Stat(url); }
  std::vector<storage::ObjectInfo> List(const std::string& url, bool deep) override { return For(url).List(url, deep); }
  bool IsBeingWritten(const std::string& url) override { return For(url).IsBeingWritten(url); }
  void Move(const std::string& from, const std::string& to) override { For(from), For(to).Move(from, to); }
  void Delete(const std::string& url) override { For(url).Delete(url); }
  bool DeleteVersion(const storage::ObjectInfo& object) override { return For(object.url).DeleteVersion(object); }
  void DeleteFolder(const std::string& url) override { For(url).DeleteFolder(url); }

  bool Reached() const { return reached_; }

 private:
  storage::LocalStore& For(const std::string& url) {
    const std::filesystem::path path = storage::LocalPath(url);
    if (!path.lexically_normal().string().starts_with(folder_ + "/")) reached_ = true;
    Require(!reached_, "statements stay in their folder");
    return files_;
  }

  std::string folder_;
  storage::LocalStore files_;
  std::atomic<bool> reached_ = false;
};

/// Whether the statement only records a cluster or a bucket's connection, which confinement would refuse unparsed.
bool OnlyRecords(const sql::Statement& statement) {
  const auto names_kafka = [](const sql::Token& token) { return Lower(token.text).find("kafka") != std::string::npos; };
  return (statement.text.starts_with("CREATE VCLUSTER ") || statement.text.starts_with("CREATE STORAGE CONNECTION ")) &&
         std::ranges::none_of(sql::Lex(statement.text), names_kafka);
}

class Playground {
 public:
  Playground() {
    folder_.Write("in/a.csv", "id,s\n1,a\n");
    // Where relative locations start.
    std::filesystem::current_path(folder_.Path());
    sql::Session session(lake_.Get(), confined_);
    for (const sql::Statement& statement : sql::SplitScript(kSetUp)) session.Execute(statement, sink_);
  }
  ~Playground() { std::filesystem::current_path("/"); }

  bool Run(const sql::Statement& statement) {
    sql::Session session(lake_.Get(), OnlyRecords(statement) ? sql::SessionRights() : confined_);
    session.BeginDeferred();
    bool taken = true;
    try {
      session.Execute(statement, sink_);
    } catch (const InputError&) {
      taken = false;
    }
    session.Abort();
    Require(!store_.Reached(), "statements stay in their folder");
    return taken;
  }

 private:
  testing::TempFolder folder_;
  FencedStore store_{folder_.Path()};
  table::OpenedLake lake_{{.location = folder_.Path("lake"), .threads = 1, .memory = 512 << 20}, &store_};
  sql::SessionRights confined_{.confined = true, .roots = {storage::LocalUrl(folder_.Path("in"))}};
  NoSink sink_;
};

std::vector<std::string> Texts(const std::vector<sql::Statement>& statements, bool with_places) {
  std::vector<std::string> texts;
  texts.reserve(statements.size());
  for (const auto& [text, line, column, as_sent] : statements) {
    texts.push_back(with_places ? Formatted("{}:{} {}", line, column, text) : text);
  }
  return texts;
}

void CheckLexer(std::string_view script, const std::vector<sql::Statement>& statements) {
  for (const std::string& quoted : {QuoteString(script), QuoteName(script)}) {
    const std::vector<sql::Token> tokens = sql::Lex(quoted);
    Require(tokens.size() == 2 && tokens[0].text == script, "any text survives being quoted");
  }
  sql::StatementSplitter splitter;
  std::vector<sql::Statement> by_line;
  for (std::string_view rest = script; !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    std::ranges::move(splitter.Add(line), std::back_inserter(by_line));
    rest.remove_prefix(line.size());
  }
  std::ranges::move(splitter.Finish(), std::back_inserter(by_line));
  Require(Texts(by_line, true) == Texts(statements, true), "a script splits alike whole and line by line");
  sql::Redacted(script);
}

bool ParseScript(std::string_view script) {
  const std::vector<sql::Statement> statements = sql::SplitScript(script);
  CheckLexer(script, statements);
  static Playground playground;
  // A later statement could commit the first.
  return !statements.empty() && playground.Run(statements.front());
}

}  // namespace

Target StatementTarget() {
  return {"statements", [] { return Texts(sql::SplitScript(kStatements), false); }, ParseScript, 4000};
}

}  // namespace moulin::fuzz
