#include <filesystem>

#include "common/format.h"
#include "support/test_lake.h"

namespace moulin::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

using Time = LakeTest;

TEST_F(Time, ADeleteOutranksOlderWritesForTheChangeTtlWhetherOrNotAnythingWasFolded) {
  for (const std::string maintenance : {"", "OPTIMIZE t FULL; VACUUM t;"}) {
    Sql("CREATE OR REPLACE TABLE t (id INT PRIMARY KEY, ver INT) WITH ('sequence.field' = 'ver', "
        "'change.data.ttl.minutes' = '60'); INSERT INTO t$change VALUES (7, 30, 'DELETE', 1, 1);" +
        maintenance);
    clock_.Advance(59 * kMinute);
    Sql("INSERT INTO t VALUES (7, 20);" + maintenance);
    clock_.Advance(2 * kMinute);
    EXPECT_THAT(Sql(maintenance + "FROM t"), IsEmpty());
    EXPECT_THAT(Sql("INSERT INTO t VALUES (7, 10);" + maintenance + "FROM t"), ElementsAre("7|10"));
  }
}

TEST_F(Time, ChangeDataOutlivesItsTtlWhileAVersionNeedsIt) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY) WITH ('change.data.ttl.minutes' = '1');"
      "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); OPTIMIZE t");
  clock_.Advance(kHour);
  EXPECT_THAT(Sql("VACUUM t; FROM t AT (VERSION => 1); SELECT count(*) FROM t$change"), ElementsAre("1", "2"));
  clock_.Advance(12 * kHour);
  EXPECT_THAT(Sql("VACUUM t; SELECT count(*) FROM t$change; SELECT count(*) FROM t"), ElementsAre("0", "2"));
  EXPECT_THAT([&] { Sql("FROM t AT (VERSION => 1)"); }, ThrowsMessage<InputError>(HasSubstr("has expired")));
}

TEST_F(Time, JobsAreKeptForAWeekAndALoadForAsLongAsItsFile) {
  CreateVolume("inbox");
  folder_.Write("inbox/gone.csv", "id\n1\n");
  const std::string copy = "COPY INTO t FROM VOLUME inbox USING CSV";
  const std::string counts =
      "VACUUM t; SELECT (SELECT count(*) FROM information_schema.job_history), count(*) FROM load_history('t')";
  Sql("CREATE TABLE t (id INT);" + copy + " PURGE = true");
  folder_.Write("inbox/kept.csv", "id\n2\n");
  Sql(copy);
  clock_.Advance((7 * kDay) - kMinute);
  EXPECT_THAT(Sql(counts), ElementsAre("2|2"));
  clock_.Advance(2 * kMinute);
  EXPECT_THAT(Sql(counts), ElementsAre("0|1"));
  Sql(copy);
  EXPECT_EQ(Lake().Catalog().Snapshot()->Jobs(0).size(), 1);
}

TEST_F(Time, FilesThatWereOutOfReachDuringCleanupDoNotLoadAgain) {
  CreateVolume("inbox");
  folder_.Write("inbox/a.csv", "id\n1\n");
  Sql("CREATE TABLE t (id INT); CREATE PIPE p AS COPY INTO t FROM VOLUME inbox USING CSV; ALTER PIPE p REFRESH");
  clock_.Advance(8 * kDay);
  std::filesystem::rename(folder_.Path("inbox"), folder_.Path("away"));
  Sql("VACUUM t");
  std::filesystem::rename(folder_.Path("away"), folder_.Path("inbox"));
  folder_.Write("inbox/b.csv", "id\n2\n");
  EXPECT_THAT(Sql("ALTER PIPE p REFRESH; FROM t ORDER BY id"), ElementsAre("1", "2"));
}

TEST_F(Time, RejectedRowsAreKeptUntilTheyAreDealtWith) {
  CreateVolume("inbox");
  folder_.Write("inbox/a.csv", "id\noops\n");
  const std::string counts = "VACUUM t; SELECT count(*) FROM load_errors('t')";
  Sql("CREATE TABLE t (id INT); COPY INTO t FROM VOLUME inbox USING CSV ON_ERROR = CONTINUE PURGE = true");
  clock_.Advance(8 * kDay);
  EXPECT_THAT(Sql(counts), ElementsAre("1"));
  EXPECT_THAT(Sql("CALL dismiss_errors('t');" + counts), ElementsAre("0"));
}

TEST_F(Time, FilesStayForOtherEnginesGraceAndForOurOwnReaders) {
  Sql("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)");
  const std::string file = Sql("SELECT file_path FROM t$files").at(0);
  sql::Session reader(Lake());
  Sql(reader, "BEGIN");
  Sql("TRUNCATE t");
  clock_.Advance(13 * kHour);
  Sql("VACUUM t");
  clock_.Advance(kHour);
  Sql("VACUUM t");
  EXPECT_THAT(Sql(reader, "FROM t; COMMIT"), ElementsAre("1"));
  Sql("VACUUM t");
  EXPECT_FALSE(store_.Stat(file));

  Sql("INSERT INTO t VALUES (2)");
  const std::string second = Sql("SELECT file_path FROM t$files").at(0);
  Sql("TRUNCATE t");
  clock_.Advance(13 * kHour);
  Sql("VACUUM t");
  EXPECT_TRUE(store_.Stat(second));
  clock_.Advance(11 * kMinute);
  Sql("VACUUM t");
  EXPECT_FALSE(store_.Stat(second));
}

TEST_F(Time, ALaggingStreamHoldsTheBinlogUntilItsExtensionEnds) {
  Sql(Formatted("CREATE TABLE t (id INT PRIMARY KEY) {}; CREATE STREAM s ON t; INSERT INTO t VALUES (1)", kWithBinlog));
  clock_.Advance(47 * kHour);
  EXPECT_THAT(Sql("VACUUM t; SELECT id FROM s"), ElementsAre("1"));
  clock_.Advance(2 * kHour);
  EXPECT_THAT([&] { Sql("VACUUM t; FROM s"); }, ThrowsMessage<InputError>(HasSubstr("ALTER STREAM main.s RESET")));
}

TEST_F(Time, ADroppedTableCanBeRestoredForAWeek) {
  Sql("CREATE TABLE t AS SELECT 1 AS id");
  const std::string file = Sql("SELECT file_path FROM t$files; DROP TABLE t").at(0);
  clock_.Advance(6 * kDay);
  EXPECT_THAT(Sql("VACUUM; UNDROP TABLE t; FROM t; DROP TABLE t"), ElementsAre("1"));
  clock_.Advance(8 * kDay);
  EXPECT_THROW(Sql("VACUUM; UNDROP TABLE t"), InputError);
  EXPECT_FALSE(store_.Stat(file));
}

TEST_F(Time, ManifestsAndLogSnapshotsDoNotPileUp) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY)");
  for (int id = 0; id < 300; ++id) {
    Sql(Formatted("INSERT INTO t VALUES ({})", id));
    clock_.Advance(kMinute);
  }
  EXPECT_THAT(Sql("SELECT count(*) < 40 FROM t$change$manifests; SELECT count(*) <= 61 FROM t$change$snapshots;"
                  "SELECT count(*) FROM t$change; SELECT count(*) FROM t$base"),
              ElementsAre("true", "true", "300", "300"));
}

}  // namespace
}  // namespace moulin::testing
