#include "optimize/plan/planner.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "optimize/service/scheduler.h"

namespace moulin::optimize {
namespace {

constexpr Millis kStart = 1000 * kDay;

size_t Next(Policy policy, const std::vector<Contender>& contenders) { return ChooseNext(policy, contenders); }

TEST(Planner, AFoldWaitsForFilesOrAgeAndIsSpacedByItsCost) {
  const table::Backlog few{.transactions = 1, .files = 4};
  const table::Backlog many{.transactions = 3, .files = 12};
  EXPECT_EQ(PlanFold({}, {}, 0, {}).at, kNever);
  EXPECT_EQ(PlanFold({.optimizing_enabled = false}, many, kStart, {}).at, kNever);
  EXPECT_EQ(PlanFold({}, few, kStart, {}).at, kStart + kMinute);
  EXPECT_LE(PlanFold({}, many, kStart, {}).at, kStart);
  EXPECT_EQ(PlanFold({}, many, kStart, {kStart, 2 * kSecond}).at, kStart + (8 * kSecond));
  EXPECT_EQ(PlanFold({}, many, kStart, {kStart, kHour}).at, kStart + kMinute);
}

TEST(Planner, AnIdleTableIsCleanedWhenSomethingExpiresAndOtherwiseDaily) {
  std::vector<Millis> ages;
  for (Millis at = kStart; at < kStart + (9 * kDay); ages.push_back(at - kStart))
    at = NextCleanup({}, kStart, kStart, at);
  EXPECT_EQ(ages.front(), kMinute);
  for (const Millis age : {kHour, 12 * kHour, 7 * kDay}) EXPECT_EQ(std::ranges::count(ages, age), 1) << age;
  EXPECT_LT(ages.size(), 20);
}

TEST(Planner, ABinlogThatAStreamHoldsIsLookedAtUntilItsExtensionEnds) {
  const table::Settings settings{.row_binlog = true, .binlog_ttl = 4 * kSecond, .binlog_extension = 10 * kMinute};
  EXPECT_EQ(NextCleanup(settings, kStart, kStart, kStart + kMinute), kStart + kMinute + kSecond);
  EXPECT_EQ(NextCleanup(settings, kStart, kStart, kStart + (11 * kMinute)), kStart + kHour);
}

TEST(Planner, TheMostReadGoFirstWithinQuotasAndNoneStarves) {
  const Contender hot{.waited = 1, .benefit = Benefit(100, 12)};
  const Contender cold{.waited = kMinute, .benefit = Benefit(0, 40)};
  const Contender greedy{.waited = 2 * kMinute, .benefit = Benefit(9000, 12), .over_quota = true};
  const Contender starved{.waited = 5 * kMinute, .over_quota = true};
  EXPECT_EQ(Next(Policy::kQuota, {cold, hot, greedy}), 1);
  EXPECT_EQ(Next(Policy::kBalanced, {cold, hot, greedy}), 0);
  for (const Policy policy : {Policy::kQuota, Policy::kBalanced}) {
    EXPECT_EQ(Next(policy, {greedy}), 0);
    EXPECT_EQ(Next(policy, {cold, hot, starved}), 2);
  }
}

TEST(Planner, EachTableHasOneServerOfItsCluster) {
  const std::vector<std::string> clusters = {"ETL", "", "BI"};
  for (int64_t id = 1; id < 10; ++id) {
    const auto owns = [&](size_t server, const char* group) {
      return Share{clusters, server}.Owns(ObjectId(id), group);
    };
    EXPECT_NE(owns(0, "ETL"), owns(1, "ETL"));
    EXPECT_FALSE(owns(2, "ETL"));
    EXPECT_TRUE(owns(1, "DEFAULT"));
  }
  EXPECT_FALSE((Share{{"ETL"}, 0}.Owns(ObjectId(1), "DEFAULT")));
}

}  // namespace
}  // namespace moulin::optimize
