#include "table/compaction/rewrite.h"

#include "common/format.h"
#include "support/test_lake.h"
#include "table/compaction/log_compaction.h"

namespace moulin::testing {
namespace {

using table::RewriteKind;
using table::Store;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

class Rewrites : public LakeTest {
 protected:
  table::TablePtr T() { return Lake().Load(Lake().Catalog().Snapshot()->FindTable({"main", "t"}).value()); }
  std::string Due() { return RewriteDue(Lake(), *T()); }
  int64_t Number(const std::string& query) { return std::stoll(Sql(query).at(0)); }

  /// Writes a rewrite's files, runs `script`, and commits the rewrite.
  table::FileChanges RewriteAround(const std::string& script, RewriteKind kind = RewriteKind::kFull) {
    const auto snapshot = Lake().Catalog().Snapshot();
    const table::TablePtr planned = T();
    table::NewFiles files(Lake());
    table::FileChanges changes = WriteRewrite(Lake(), files, *planned, kind);
    Sql(script);
    CommitRewrite(Lake(), files, *planned, changes);
    return changes;
  }

  /// As the service would. Returns the rows of data written.
  int64_t RewriteWhileDue() {
    int64_t rows = 0;
    for (int tasks = 0; !Due().empty(); ++tasks) {
      if (tasks == 50) throw std::runtime_error("still due: " + Due());
      for (const iceberg::DataFile& file : RewriteAround("", RewriteKind::kDue).added) {
        if (file.content == iceberg::FileContent::kData) rows += file.record_count;
      }
    }
    return rows;
  }

  std::vector<std::string> Versions(int64_t first, int64_t last, int64_t step = 1) {
    std::vector<std::string> versions;
    for (int64_t txn = first; txn <= last; txn += step) {
      versions.push_back(Join(Sql(Formatted("FROM t AT (VERSION => {}) ORDER BY ALL", txn)), " "));
    }
    return versions;
  }
};

TEST_F(Rewrites, KeepWhatWasInsertedAndDeletedAndFoldedSinceTheyWerePlanned) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a'); OPTIMIZE t");
  const auto changes = RewriteAround("INSERT INTO t VALUES (4, 'b'), (2, 'b'); DELETE FROM t WHERE id = 1; OPTIMIZE t");
  EXPECT_THAT(Sql("FROM t$base ORDER BY id"), ElementsAre("2|b", "3|a", "4|b"));
  EXPECT_THAT(Sql("SELECT file_path FROM t$files"), ::testing::Contains(changes.added.at(0).path));
}

TEST_F(Rewrites, CarryDeletesIntoAnotherPartitioning) {
  Sql("CREATE TABLE t (a TEXT, b INT, v INT, PRIMARY KEY (a, b));"
      "INSERT INTO t SELECT 'k' || i % 7, i, i % 3 FROM range(5000) r(i); OPTIMIZE t; DELETE FROM t WHERE b < 100;"
      "OPTIMIZE t; ALTER TABLE t SET PARTITIONED BY (v), SET ('base.file-index.hash-bucket' = '8')");
  RewriteAround("DELETE FROM t WHERE b % 2 = 0; OPTIMIZE t; UPDATE t SET v = 9 WHERE b % 4 = 1; OPTIMIZE t");
  EXPECT_THAT(Sql("SELECT count(*), count(*) FILTER (v = 9), min(b) FROM t$base"), ElementsAre("2450|1225|101"));
}

TEST_F(Rewrites, WithoutAKeyDeleteAsManyEqualRowsAsWereDeleted) {
  Sql("CREATE TABLE t (id INT, tags TEXT[]); INSERT INTO t VALUES (1, NULL), (1, NULL), (2, ['x']), (NULL, []);"
      "INSERT INTO t VALUES (1, NULL), (2, ['y'])");
  RewriteAround(
      "CREATE TEMP SEQUENCE n; DELETE FROM t WHERE CASE id WHEN 1 THEN nextval('n') = 1 END;"
      "DELETE FROM t WHERE tags = ['y'] OR id IS NULL");
  EXPECT_THAT(Sql("FROM t ORDER BY ALL"), ElementsAre("1|NULL", "1|NULL", "2|[x]"));
}

TEST_F(Rewrites, AreRefusedAfterAnOverwriteOrAChangeOfColumns) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1); OPTIMIZE t");
  EXPECT_THROW(RewriteAround("INSERT OVERWRITE t VALUES (2)"), ConflictError);
  EXPECT_THROW(RewriteAround("ALTER TABLE t ADD COLUMN v INT DEFAULT 5"), ConflictError);
  EXPECT_THROW(RewriteAround("OPTIMIZE t FULL"), ConflictError);
  EXPECT_THAT(Sql("FROM t"), ElementsAre("2|5"));
}

TEST_F(Rewrites, LetNoPreparedDeleteGoAstrayEvenOnceItsSnapshotHasExpired) {
  for (const std::string key : {"PRIMARY KEY", ""}) {
    Sql(Formatted("CREATE OR REPLACE TABLE t (id INT {}); INSERT INTO t VALUES (1), (2); OPTIMIZE t", key));
    sql::Session slow(Lake());
    Sql(slow, "BEGIN; DELETE FROM t WHERE id = 1");
    Sql("INSERT INTO t VALUES (3); OPTIMIZE t FULL; CALL expire_snapshots('t', older_than => now() + INTERVAL 1 DAY)");
    if (key.empty()) {
      EXPECT_THROW(Sql(slow, "COMMIT"), ConflictError);
      EXPECT_THAT(Sql("FROM t ORDER BY id"), ElementsAre("1", "2", "3"));
    } else {
      Sql(slow, "COMMIT");
      EXPECT_THAT(Sql("FROM t ORDER BY id"), ElementsAre("2", "3"));
    }
  }
}

TEST_F(Rewrites, KeepFilesFewUnderFrequentFoldsAndLeaveALargeFileUntilItIsWorn) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY, v BIGINT) WITH ('base.file-index.hash-bucket' = '1', "
      "'change.file-index.hash-bucket' = '1', 'self-optimizing.minor.trigger.file-count' = '6');"
      "INSERT INTO t SELECT i, hash(i) // 1000000000 FROM range(100000) r(i); OPTIMIZE t");
  const std::string large =
      "SELECT count(*) FROM t$files WHERE file_path = " + QuoteString(Sql("SELECT file_path FROM t$files").at(0));
  int64_t written = 0;
  for (int fold = 0; fold < 60; ++fold) {
    Sql(Formatted("INSERT INTO t SELECT i * 1000 + {}, -1 FROM range(100) r(i); OPTIMIZE t", fold));
    written += RewriteWhileDue();
    EXPECT_LE(Number("SELECT count(*) FROM t$files"), 12);
  }
  EXPECT_EQ(Number(large), 1);
  EXPECT_LT(written, 5 * 6000);
  Reopen();
  EXPECT_THAT(Sql("SELECT count(*), count(*) FILTER (v = -1) FROM t"), ElementsAre("100000|6000"));

  Sql("ALTER TABLE t SET ('self-optimizing.target-size' = '2MB'); DELETE FROM t WHERE id % 10 = 9; OPTIMIZE t");
  EXPECT_THAT(Due(), HasSubstr("many dead rows"));
  RewriteWhileDue();
  EXPECT_EQ(Number(large), 0);
  EXPECT_THAT(Sql("SELECT count(*), sum(record_count) FROM t$files; SELECT count(*) FROM t"),
              ElementsAre("1|90000", "90000"));
}

TEST_F(Rewrites, TakeABoundedPartOfATableAtATime) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY, v BIGINT) WITH ('base.file-index.hash-bucket' = '16', "
      "'self-optimizing.target-size' = '32KB'); INSERT INTO t SELECT i, hash(i) // 4 FROM range(50000) r(i); OPTIMIZE "
      "t;"
      "DELETE FROM t WHERE id % 2 = 0; OPTIMIZE t");
  EXPECT_THAT(RewriteAround("", RewriteKind::kDue).added.size(), ::testing::AllOf(::testing::Gt(0), ::testing::Lt(8)));
  RewriteWhileDue();
  EXPECT_THAT(Sql("SELECT count(*), sum(record_count) FROM t$files"), ElementsAre("16|25000"));
}

TEST_F(Rewrites, RemoveDanglingDeleteFiles) {
  Sql("CREATE TABLE t (id INT); INSERT INTO t VALUES (NULL); INSERT INTO t VALUES (1); DELETE FROM t WHERE id IS NULL;"
      "ALTER TABLE t ALTER COLUMN id SET NOT NULL");
  EXPECT_EQ(Due(), "it has 1 dangling delete file");
  RewriteWhileDue();
  EXPECT_THAT(Sql("SELECT count(*) FROM t$files; FROM t"), ElementsAre("1", "1"));
}

TEST_F(Rewrites, LeaveNoDeadRowAfterTheFullInterval) {
  Sql("CREATE TABLE t (id INT) WITH ('self-optimizing.full.trigger.interval' = '1h');"
      "INSERT INTO t FROM range(100); DELETE FROM t WHERE id = 1");
  EXPECT_EQ(Due(), "");
  clock_.Advance(kHour);
  RewriteWhileDue();
  EXPECT_THAT(Sql("SELECT record_count FROM t$files"), ElementsAre("99"));
}

TEST_F(Rewrites, SortUnaskedOnceAnOrderIsSetOrChanged) {
  Sql("CREATE TABLE t (id INT, a INT, b INT); INSERT INTO t SELECT i, -i, i % 2 FROM range(5000) r(i)");
  EXPECT_EQ(Due(), "");
  Sql("ALTER TABLE t SET ('sort-order' = 'a')");
  EXPECT_EQ(RewriteWhileDue(), 5000);
  EXPECT_THAT(Sql("ALTER TABLE t RENAME COLUMN a TO c; SELECT id FROM t LIMIT 1"), ElementsAre("4999"));
  EXPECT_EQ(Due(), "");
  Sql("ALTER TABLE t SET ('sort-order' = 'b, c')");
  EXPECT_EQ(RewriteWhileDue(), 5000);
  EXPECT_THAT(Sql("SELECT id FROM t LIMIT 1"), ElementsAre("4998"));
  EXPECT_THAT([&] { Sql("ALTER TABLE t DROP COLUMN c"); }, ThrowsMessage<InputError>(HasSubstr("sort-order")));
}

TEST_F(Rewrites, OfTheLogsChangeNoVersionAndNoStream) {
  Sql(
      Formatted("CREATE TABLE t (id INT PRIMARY KEY, v INT, gone INT) {};"
                "ALTER TABLE t SET ('self-optimizing.minor.trigger.file-count' = '1'); CREATE STREAM s ON t",
                kWithBinlog));
  for (int i = 1; i <= 30; ++i) {
    // So that each commit has files of its own.
    clock_.Advance(2 * kSecond);
    if (i == 6) Sql("ALTER TABLE t DROP COLUMN gone");
    if (i % 8 == 0) Sql(Formatted("ALTER TABLE t SET ('change.file-index.hash-bucket' = '{}')", i == 16 ? 1 : 8));
    Sql(Formatted("INSERT INTO t SELECT (i * {0}) % 11, {0} {1} FROM range(5) r(i)", i, i < 6 ? ", 7" : ""));
    if (i % 3 == 0 && i < 29) Sql("OPTIMIZE t");
    if (i == 12) Sql("ALTER STREAM s ACK THROUGH 10");
  }
  const std::string changes = "FROM t$change ORDER BY ALL; FROM table_changes('t', 4, 20)";
  const auto before = std::tuple(Versions(1, 30), Sql(changes));
  const int64_t files = Number("SELECT count(*) FROM t$change$files");
  for (const Store store : {Store::kChange, Store::kBinlog}) {
    EXPECT_THAT(LogCompactionDue(Lake(), *T(), store), HasSubstr("small files"));
    // The change store has a run for each set of columns.
    for (int runs = store == Store::kChange ? 2 : 1; runs > 0; --runs) CompactLog(Lake(), T()->record.id, store);
    EXPECT_EQ(LogCompactionDue(Lake(), *T(), store), "");
    EXPECT_EQ(T()->Metadata(store)->CurrentSnapshot()->summary.at("operation"), "replace");
  }
  EXPECT_LT(Number("SELECT count(*) FROM t$change$files"), files / 2);
  EXPECT_EQ(Number("SELECT count(*) FROM t$binlog$files"), 1);
  EXPECT_EQ(std::tuple(Versions(1, 30), Sql(changes)), before);
  EXPECT_EQ(Sql("FROM s"), Sql("FROM table_changes('t', 10, 30)"));
}

TEST_F(Rewrites, OfTheChangeStoreEndOnceEachBucketHasOneFile) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY) WITH ('change.file-index.hash-bucket' = '8')");
  for (const int id : {1, 1, 2, 3}) {
    clock_.Advance(2 * kSecond);
    Sql(Formatted("INSERT INTO t VALUES ({}); OPTIMIZE t", id));
  }
  clock_.Advance(kHour);
  ASSERT_NE(LogCompactionDue(Lake(), *T(), Store::kChange), "");
  EXPECT_GT(CompactLog(Lake(), T()->record.id, Store::kChange).added.size(), 1);
  clock_.Advance(kHour);
  EXPECT_EQ(LogCompactionDue(Lake(), *T(), Store::kChange), "");
}

TEST_F(Rewrites, OfTheLogsBlurNeitherTrimsNorConflicts) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH ('change.data.ttl.minutes' = '60', 'snapshot.keep.duration' = "
      "'1min', 'change.file-index.hash-bucket' = '1'); INSERT INTO t VALUES (1, 1)");
  sql::Session slow(Lake());
  Sql(slow, "BEGIN; UPDATE t SET v = 9 WHERE id = 1");
  clock_.Advance(50 * kMinute);
  Sql("INSERT INTO t VALUES (2, 2); OPTIMIZE t FULL");
  EXPECT_EQ(Number("SELECT count(*) FROM t$change$files"), 1);
  Sql(slow, "COMMIT");
  clock_.Advance(20 * kMinute);
  EXPECT_THAT(Sql("VACUUM t; SELECT DISTINCT _transaction_id FROM t$change ORDER BY 1"), ElementsAre("2", "3"));
  clock_.Advance(kHour);
  EXPECT_THAT(Sql("OPTIMIZE t; VACUUM t"), IsEmpty());
  clock_.Advance(kHour);
  EXPECT_THAT(Sql("VACUUM t; FROM t$change$files"), IsEmpty());
}

TEST_F(Rewrites, ThinnedSnapshotsStillGiveEveryVersion) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH ('base.file-index.hash-bucket' = '1', "
      "'change.file-index.hash-bucket' = '1', 'self-optimizing.enabled' = 'false', 'gc.enabled' = 'false')");
  for (int i = 1; i <= 220; ++i) {
    if (i == 20) Sql("ALTER TABLE t SET ('merge-function' = 'aggregate', 'fields.v.aggregate-function' = 'sum')");
    if (i == 45) Sql("ALTER TABLE t ADD COLUMN w INT");
    if (i == 60) Sql("CALL create_tag('t', 'sixty')");
    Sql(Formatted("INSERT {} t (id, v) VALUES ({}, {}); OPTIMIZE t", i == 33 ? "OVERWRITE" : "INTO", i % 5, i));
    if (i % 25 == 0) Sql("OPTIMIZE t FULL");
  }
  const std::vector<std::string> before = Versions(1, 125);
  Sql("ALTER TABLE t SET ('gc.enabled' = 'true'); VACUUM t");
  clock_.Advance(kHour);
  Sql("VACUUM t");
  Reopen();
  EXPECT_LT(Number("SELECT count(*) FROM t$snapshots"), 135);
  EXPECT_EQ(Versions(1, 125), before);
  EXPECT_EQ(Join(Sql("FROM t AT (VERSION => 'sixty') ORDER BY ALL"), " "), before.at(58));
  EXPECT_THAT(Sql("CALL remove_orphan_files('t', older_than => now())"), IsEmpty());
}

}  // namespace
}  // namespace moulin::testing
