#include "support/test_lake.h"

namespace moulin::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

constexpr Millis kYear = 365 * kDay;

/// The parameter says whether the machine boots at each jump, so that its uptime tells nothing.
class ClockJumps : public LakeTest, public ::testing::WithParamInterface<bool> {
 protected:
  void Jump(Millis by) {
    clock_.Jump(by);
    if (!GetParam()) return;
    clock_.Reboot();
    Reopen();
  }

  static std::string At(Millis time) { return Formatted("to_timestamp({} / 1000)", time); }
  std::vector<std::string> RowsAt(Millis time) { return Sql("FROM t AT (TIMESTAMP => " + At(time) + ") ORDER BY 1"); }
  table::TablePtr T() { return Lake().Load(Lake().Catalog().Snapshot()->FindTable({"main", "t"}).value()); }
  std::vector<std::string> Problems() { return Sql("SELECT kind FROM information_schema.problems"); }

  void CreateExpiring() {
    Sql("CREATE TABLE e (id INT, seen TIMESTAMPTZ) WITH ('data-expire.enabled' = 'true', 'data-expire.field' = 'seen', "
        "'data-expire.retention-time' = '30d'); INSERT INTO e VALUES (1, " +
        At(clock_.Now()) + ")");
  }
};

INSTANTIATE_TEST_SUITE_P(, ClockJumps, ::testing::Bool());

TEST_P(ClockJumps, ACommitMadeDuringOneIsFoundAtItsTrueTimeAndSoAreLaterOnes) {
  Sql("CREATE TABLE t (id INT); INSERT INTO t VALUES (0)");
  std::vector<std::string> rows = {"0"};
  for (const Millis jump : {kYear, -kYear}) {
    // The lake hears of the time just before the jump.
    clock_.Advance(kHour);
    Sql("CREATE OR REPLACE VIEW v AS SELECT 1");
    const Millis before = clock_.Now();
    clock_.Advance(kSecond);
    Jump(jump);
    Sql(Formatted("INSERT INTO t VALUES ({})", rows.size()));
    Jump(-jump);
    // Otherwise nothing would say how much of the time passed before the boot.
    if (GetParam()) Sql("CREATE OR REPLACE VIEW v AS SELECT 1");
    clock_.Advance(10 * kMinute);
    Sql(Formatted("INSERT INTO t VALUES ({})", rows.size() + 1));
    EXPECT_EQ(RowsAt(before - kMinute), rows);
    rows.push_back(std::to_string(rows.size()));
    EXPECT_EQ(RowsAt(before + (5 * kMinute)), rows);
    rows.push_back(std::to_string(rows.size()));
    EXPECT_EQ(Sql("FROM t AT (TIMESTAMP => now()) ORDER BY 1"), rows);
    EXPECT_THAT(Sql("FROM t$transactions WHERE committed_at > " + At(clock_.Now() + kSecond)), IsEmpty());
    EXPECT_LE(T()->Base().last_updated, clock_.Now() + kSecond);
    EXPECT_THAT(Sql("FROM t$snapshots WHERE committed_at > " + At(clock_.Now() + kSecond)), IsEmpty());
    EXPECT_THAT(Problems(), IsEmpty());
  }
}

TEST_P(ClockJumps, NothingExpiresByOne) {
  CreateExpiring();
  Sql(
      Formatted("CREATE TABLE t (id INT PRIMARY KEY) {}; CREATE STREAM s ON t; INSERT INTO t VALUES (1); OPTIMIZE t; "
                "INSERT INTO t VALUES (2); OPTIMIZE t FULL; CREATE TABLE gone AS SELECT 7; DROP TABLE gone",
                kWithBinlog));
  const std::string theirs = table::FolderOf(T()->record) + "/base/incoming/about-to-be-committed.parquet";
  storage::WriteObject(store_, theirs, "rows");
  for (const Millis jump : {kYear, -2 * kYear}) {
    Jump(jump);
    Sql("VACUUM; CALL expire_snapshots('t', older_than => " + At(clock_.Now() - kDay) + "); VACUUM");
    EXPECT_THAT(Problems(), ::testing::Contains("clock_jumped"));
  }
  Jump(kYear);
  Sql("VACUUM");
  EXPECT_THAT(Sql("SELECT id FROM e; SELECT id FROM s; FROM t AT (VERSION => 1); UNDROP TABLE gone; FROM gone"),
              ElementsAre("1", "1", "2", "1", "7"));
  EXPECT_TRUE(store_.Stat(theirs));
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_P(ClockJumps, ATombstoneOutlastsOne) {
  Sql("CREATE TABLE t (id INT PRIMARY KEY, n INT) WITH ('sequence.field' = 'n'); INSERT INTO t VALUES (1, 5); "
      "DELETE FROM t; OPTIMIZE t");
  Jump(kYear);
  Sql("INSERT INTO t VALUES (1, 4), (2, 1); DELETE FROM t WHERE id = 2; OPTIMIZE t");
  EXPECT_THAT(Sql("FROM t"), IsEmpty());
  Jump(-kYear);
  EXPECT_THAT(Sql("INSERT INTO t VALUES (1, 3), (2, 0); FROM t"), IsEmpty());
}

TEST_P(ClockJumps, AClockThatKeepsToItsNewTimeComesToBeBelieved) {
  CreateExpiring();
  Sql("CREATE TABLE t (id INT); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)");
  Jump(kYear);
  Sql("VACUUM");
  // Versions need only their own retention to pass.
  clock_.Advance(kDay);
  EXPECT_THAT(Sql("VACUUM; SELECT id FROM e"), ElementsAre("1"));
  EXPECT_THAT([&] { Sql("FROM t AT (VERSION => 1)"); }, ThrowsMessage<InputError>(HasSubstr("has expired")));
  clock_.Advance(2 * kDay);
  EXPECT_THAT(Sql("VACUUM; SELECT id FROM e"), IsEmpty());
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_P(ClockJumps, WhatNeedsNoGraceIsDeletedDuringADoubt) {
  Sql("CREATE TABLE t AS SELECT 1 AS id");
  const std::string folder = table::FolderOf(T()->record);
  Jump(kYear);
  Sql("DROP TABLE t PURGE; VACUUM");
  EXPECT_THAT(store_.List(folder, true), IsEmpty());
}

TEST_P(ClockJumps, ATimeThatDatesInTheFutureLeaveOpenIsRefused) {
  Sql("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)");
  const Millis between = clock_.Now() + kSecond;
  Jump(kYear);
  Sql("INSERT INTO t VALUES (2)");
  // Long enough to be believed, as the way back then is.
  for (const Millis jump : {-kYear, Millis{0}}) {
    clock_.Advance(4 * kDay);
    Sql("CREATE OR REPLACE VIEW v AS SELECT 1");
    clock_.Jump(jump);
    Sql("CREATE OR REPLACE VIEW v AS SELECT 1");
  }
  EXPECT_THAT([&] { RowsAt(between); }, ThrowsMessage<InputError>(HasSubstr("dated in the future")));
  EXPECT_THAT(Sql("FROM t AT (TIMESTAMP => now()) ORDER BY 1"), ElementsAre("1", "2"));
  Sql("INSERT INTO t VALUES (3)");
  EXPECT_LE(T()->Base().last_updated, clock_.Now() + kSecond);
}

TEST_P(ClockJumps, ALakeThatWasIdleExpiresAtOnceOrAfterABootAtItsNextUse) {
  CreateExpiring();
  const auto rest = [&] {
    clock_.Advance(60 * kDay);
    if (GetParam()) clock_.Reboot();
    Reopen();
    return Sql("VACUUM; SELECT id FROM e");
  };
  EXPECT_EQ(rest().size(), GetParam() ? 1 : 0);
  EXPECT_THAT(rest(), IsEmpty());
}

}  // namespace
}  // namespace moulin::testing
