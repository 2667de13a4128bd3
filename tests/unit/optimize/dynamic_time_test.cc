// Dynamic tables as time passes: their schedules, their lag, and the history that they hold.

#include "dynamic/model/standing.h"
#include "support/test_lake.h"

namespace moulin::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class DynamicTime : public LakeTest {
 protected:
  std::vector<std::string> Due() {
    std::vector<std::string> names;
    for (const auto& [id, standing] : dynamic::StandingsOf(Lake(), *Lake().Catalog().Snapshot())) {
      if (standing.IsDueAt(clock_.Now())) names.push_back(standing.table.record.name.name);
    }
    std::ranges::sort(names);
    return names;
  }

  std::vector<std::string> Problems() { return Sql("SELECT kind, object_name FROM information_schema.problems"); }

  std::string RefreshOf(const std::string& table) {
    return Sql("REFRESH DYNAMIC TABLE " + table + "; SELECT last(coalesce(reason, mode)) FROM " +
               "information_schema.dynamic_table_refreshes WHERE table_name = " + QuoteString(table))
        .at(0);
  }
};

TEST_F(DynamicTime, EachScheduleFallsDueInItsOwnTime) {
  Sql("CREATE TABLE t (n INT); CREATE DYNAMIC TABLE at_once AS FROM t;"
      "CREATE DYNAMIC TABLE by_lag TARGET_LAG = '10 minutes' AS FROM t;"
      "CREATE DYNAMIC TABLE hourly REFRESH INTERVAL 1 HOUR AS FROM t;"
      "CREATE DYNAMIC TABLE after_hourly AS FROM hourly;"
      "CREATE DYNAMIC TABLE passive TARGET_LAG = DOWNSTREAM AS FROM t;"
      "CREATE DYNAMIC TABLE after_passive AS FROM passive");
  EXPECT_THAT(Due(), IsEmpty());
  Sql("INSERT INTO t VALUES (1)");
  EXPECT_THAT(Due(), ElementsAre("after_passive", "at_once"));
  Sql("REFRESH DYNAMIC TABLE at_once; REFRESH DYNAMIC TABLE after_passive");
  clock_.Advance(4 * kMinute);
  EXPECT_THAT(Due(), IsEmpty());
  clock_.Advance(2 * kMinute);
  EXPECT_THAT(Due(), ElementsAre("by_lag"));
  Sql("REFRESH DYNAMIC TABLE by_lag");
  clock_.Advance(55 * kMinute);
  EXPECT_THAT(Due(), ElementsAre("hourly"));
  Sql("REFRESH DYNAMIC TABLE hourly");
  EXPECT_THAT(Due(), ElementsAre("after_hourly"));
  Sql("REFRESH DYNAMIC TABLE after_hourly");
  clock_.Advance(kDay);
  EXPECT_THAT(Due(), IsEmpty());
}

TEST_F(DynamicTime, OneThatReadsTheClockFallsDueWithNoChange) {
  Sql("CREATE DYNAMIC TABLE d REFRESH INTERVAL 1 MINUTE REFRESH_MODE = FULL AS SELECT now() AS at");
  EXPECT_THAT(Due(), IsEmpty());
  clock_.Advance(kMinute + kSecond);
  EXPECT_THAT(Due(), ElementsAre("d"));
  Sql("REFRESH DYNAMIC TABLE d");
  EXPECT_THAT(Due(), IsEmpty());
}

TEST_F(DynamicTime, AMissedLagIsAProblemUntilTheRefresh) {
  Sql("CREATE TABLE t (n INT PRIMARY KEY); CREATE DYNAMIC TABLE u TARGET_LAG = DOWNSTREAM AS FROM t;"
      "CREATE DYNAMIC TABLE d TARGET_LAG = '1 minute' AS FROM u");
  clock_.Advance(kHour);
  Sql("INSERT INTO t VALUES (1)");
  EXPECT_THAT(Problems(), IsEmpty());
  clock_.Advance(2 * kMinute);
  EXPECT_THAT(Problems(), ElementsAre("lag_missed|d"));
  EXPECT_THAT(Sql("SELECT lag_seconds::INT // 60 FROM information_schema.dynamic_tables"), ElementsAre("2", "2"));
  Sql("ALTER DYNAMIC TABLE d SUSPEND");
  EXPECT_THAT(Problems(), IsEmpty());
  Sql("ALTER DYNAMIC TABLE d RESUME; REFRESH DYNAMIC TABLE d");
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_F(DynamicTime, ItHoldsItsSourcesHistoryForABoundedTimeAndThenRecovers) {
  for (const std::string key : {"PRIMARY KEY", ""}) {
    Sql("CREATE OR REPLACE TABLE t (n INT " + key +
        ") WITH ('snapshot.keep.duration' = '1h'); INSERT INTO t VALUES (1);"
        "CREATE OR REPLACE DYNAMIC TABLE d AS SELECT sum(n) FROM t");
    const auto fall_behind = [&](int n, Millis by) {
      Sql(Formatted("INSERT INTO t VALUES ({}); OPTIMIZE t FULL; INSERT INTO t VALUES ({}); OPTIMIZE t FULL", n,
                    2 * n));
      clock_.Advance(by);
      Sql("VACUUM t");
    };
    fall_behind(2, 24 * kHour);
    EXPECT_EQ(RefreshOf("d"), "INCREMENTAL");
    EXPECT_THAT(Sql("FROM d"), ElementsAre("7"));
    fall_behind(8, 26 * kHour);
    EXPECT_THAT(Sql("SELECT count(*) FROM t$transactions"), ElementsAre("1"));
    EXPECT_EQ(RefreshOf("d"), "the history of main.t no longer reaches back to the refresh before");
    EXPECT_THAT(Sql("FROM d"), ElementsAre("31"));
    Sql("INSERT INTO t VALUES (32)");
    EXPECT_EQ(RefreshOf("d"), "INCREMENTAL");
  }
}

TEST_F(DynamicTime, AnIdleSourceIsFollowedHoweverLongItWasIdle) {
  for (const std::string key : {"PRIMARY KEY", ""}) {
    Sql("CREATE OR REPLACE TABLE t (n INT " + key +
        "); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2);"
        "CREATE OR REPLACE DYNAMIC TABLE d AS SELECT sum(n) FROM t; OPTIMIZE t FULL");
    clock_.Advance(30 * kDay);
    Sql("VACUUM");
    EXPECT_THAT(Due(), IsEmpty());
    Sql("DELETE FROM t WHERE n = 1; OPTIMIZE t; VACUUM");
    EXPECT_EQ(RefreshOf("d"), "INCREMENTAL");
    EXPECT_THAT(Sql("FROM d"), ElementsAre("2"));
  }
}

}  // namespace
}  // namespace moulin::testing
