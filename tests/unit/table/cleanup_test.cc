#include "common/format.h"
#include "support/test_lake.h"
#include "table/compaction/rewrite.h"

namespace moulin::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr const char* kRemoveAll = "CALL remove_orphan_files('t', older_than => now() + INTERVAL 30 DAY)";

class Cleanup : public LakeTest {
 protected:
  table::TablePtr T() { return Lake().Load(Lake().Catalog().Snapshot()->FindTable({"main", "t"}).value()); }

  std::string Plant(const std::string& url) {
    storage::WriteObject(store_, url, "stray");
    return url;
  }

  size_t FileCount() { return store_.List(Lake().Catalog().GetWarehouse().url, true).size(); }
};

TEST_F(Cleanup, GoesOnPastATableWhoseFilesCannotBeDeleted) {
  Sql("CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE t AS SELECT 1 AS id");
  const std::string stuck = table::FolderOf(Lake().Catalog().Snapshot()->FindTable({"main", "a"}).value());
  const std::string other = table::FolderOf(T()->record);
  store_.Watch([&](std::string_view call, const std::string& url) {
    if (call == "delete" && url.starts_with(stuck)) throw UnavailableError("permission denied");
  });
  Sql("DROP TABLE a; DROP TABLE t");
  clock_.Advance(30 * kDay);
  EXPECT_THROW(Sql("VACUUM"), UnavailableError);
  EXPECT_THAT(store_.List(stuck, true), Not(IsEmpty()));
  EXPECT_THAT(store_.List(other, true), IsEmpty());
  store_.Watch(nullptr);
  Sql("VACUUM");
  EXPECT_EQ(FileCount(), 0);
}

TEST_F(Cleanup, KeepsOldMetadataFilesIfTheTableSaysSo) {
  const auto left_with = [&](const std::string& deletes) {
    Sql(
        Formatted("CREATE OR REPLACE TABLE t (id INT) WITH ('write.metadata.previous-versions-max' = '1', "
                  "'write.metadata.delete-after-commit.enabled' = '{}')",
                  deletes));
    const std::string first = T()->record.base_metadata;
    Sql("INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); INSERT INTO t VALUES (3)");
    clock_.Advance(3 * kDay);
    Sql("VACUUM t; VACUUM t");
    return store_.Stat(first).has_value();
  };
  EXPECT_FALSE(left_with("true"));
  EXPECT_TRUE(left_with("false"));
}

TEST_F(Cleanup, SparesTheFilesOfAWriterThatHasYetToCommit) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
  sql::Session cleaner(Lake());
  int cleanups = 0;
  store_.Watch([&](std::string_view call, const std::string& /*url*/) {
    if (call != "sync" || ++cleanups > 1) return;
    EXPECT_THAT(Sql(cleaner, kRemoveAll), Not(IsEmpty()));
  });
  Sql("INSERT INTO t VALUES (2)");
  EXPECT_GE(cleanups, 1);
  store_.Watch(nullptr);
  Sql("VACUUM t");
  Reopen();
  EXPECT_THAT(Sql("FROM t ORDER BY id"), ElementsAre("1", "2"));
}

TEST_F(Cleanup, SparesAnOptimizersFilesWhileItsTaskIsHeldAndNoLonger) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1); OPTIMIZE t");
  auto snapshot = Lake().Catalog().Snapshot();
  const table::TablePtr planned = T();
  table::NewFiles killed(Lake());
  table::NewFiles slow(Lake());
  const auto lost = WriteRewrite(Lake(), killed, *planned, table::RewriteKind::kFull);
  const auto changes = WriteRewrite(Lake(), slow, *planned, table::RewriteKind::kFull);
  EXPECT_EQ(Sql(kRemoveAll).size(), 2);
  CommitRewrite(Lake(), slow, *planned, changes);
  snapshot.reset();
  Sql("VACUUM t");
  EXPECT_FALSE(store_.Stat(lost.added.at(0).path));
  EXPECT_TRUE(store_.Stat(changes.added.at(0).path));
}

TEST_F(Cleanup, TakesNothingThatAnyStoreOrAnyReaderNeeds) {
  Sql(Formatted(
      "CREATE TABLE t (id INT PRIMARY KEY, ver INT) {}; ALTER TABLE t SET ('sequence.field' = 'ver');"
      "INSERT INTO t VALUES (1, 5), (2, 5); OPTIMIZE t; DELETE FROM t WHERE id = 1; OPTIMIZE t;"
      "CREATE INDEX i ON t USING BLOOM (ver); ANALYZE t; CALL create_tag('t', 'kept'); INSERT INTO t VALUES (3, 5)",
      kWithBinlog));
  sql::Session reader(Lake());
  Sql(reader, "BEGIN");
  Sql("OPTIMIZE t FULL; CALL expire_snapshots('t', older_than => now() + INTERVAL 1 DAY)");
  const size_t files = FileCount();
  EXPECT_THAT(Sql(kRemoveAll), IsEmpty());
  EXPECT_EQ(FileCount(), files);
  EXPECT_THAT(Sql(reader, "SELECT id FROM t ORDER BY id; COMMIT"), ElementsAre("2", "3"));
  EXPECT_THAT(Sql(std::string("VACUUM t;") + kRemoveAll), IsEmpty());
  Reopen();
  EXPECT_THAT(Sql("INSERT INTO t VALUES (1, 4); SELECT id FROM t ORDER BY id; SELECT count(*) FROM t$binlog"),
              ElementsAre("2", "3", "4"));
}

TEST_F(Cleanup, GivesOtherEnginesADayToCommit) {
  Sql("CREATE TABLE t (id INT)");
  const std::string base = T()->Base().location;
  Plant(base + "/incoming/a.parquet");
  Plant(base + "/data/00000-0-" + NewUuid() + ".parquet");
  Plant(base + "/metadata/" + NewUuid() + "-m0.avro");
  EXPECT_THAT(Sql(kRemoveAll), IsEmpty());
  clock_.Advance(kDay + kMinute);
  EXPECT_EQ(Sql(kRemoveAll).size(), 3);
  EXPECT_EQ(FileCount(), 1);
}

TEST_F(Cleanup, VacuumTakesOrphansAndTablesThatNeverCommittedAfterTwoDays) {
  Sql("CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE dropped AS SELECT 2 AS id; DROP TABLE dropped;"
      "CREATE TABLE off (id INT) WITH ('clean-orphan-file.enabled' = 'false')");
  const std::string db = Lake().Catalog().GetWarehouse().url + "/main";
  Plant(db + "/notes.txt");
  Plant(db + "/another_engines/data/a.parquet");
  Plant(db + "/another_lakes-0123456789abcdef/base/metadata/00000-a.metadata.json");
  Plant(table::FolderOf(Lake().Catalog().Snapshot()->FindTable({"main", "off"}).value()) + "/a.parquet");
  const size_t files = FileCount();
  Plant(T()->Base().location + "/data/a.parquet");
  Plant(db + "/killed-0123456789abcdef/base/data/a.parquet");
  clock_.Advance((2 * kDay) - kMinute);
  Sql("VACUUM");
  EXPECT_EQ(FileCount(), files + 2);
  clock_.Advance(2 * kMinute);
  Sql("VACUUM");
  EXPECT_EQ(FileCount(), files);
  EXPECT_THAT(Sql("UNDROP TABLE dropped; FROM dropped"), ElementsAre("2"));
}

}  // namespace
}  // namespace moulin::testing
