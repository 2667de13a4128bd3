#include "common/cache.h"

#include <gtest/gtest.h>

#include <thread>

namespace moulin {
namespace {

TEST(Cache, AnIdleValueMakesWayThoughThereIsRoom) {
  for (const bool patient : {false, true}) {
    Cache cache(1 << 20, patient ? std::chrono::hours(1) : std::chrono::hours(0));
    cache.Put("old", std::make_shared<const int>(1), 4);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    cache.Put("new", std::make_shared<const int>(2), 4);
    EXPECT_EQ(cache.Get<int>("old") != nullptr, patient);
    EXPECT_EQ(*cache.Get<int>("new"), 2);
  }
}

/// How many of `costly` values, of a tenth of the cache each, outlive a run of others several times its size.
int SurvivorsOfAFlood(int costly) {
  constexpr int64_t kTenth = 100'000;
  Cache cache(10 * kTenth);
  for (int i = 0; i < costly; ++i) cache.PutCostly(std::to_string(i), std::make_shared<const int>(i), kTenth);
  for (int i = 0; i < 50; ++i) cache.Put("other " + std::to_string(i), std::make_shared<const int>(i), kTenth);
  EXPECT_EQ(cache.Get<int>("other 0"), nullptr);
  EXPECT_NE(cache.Get<int>("other 49"), nullptr);
  int survivors = 0;
  for (int i = 0; i < costly; ++i) survivors += cache.Get<int>(std::to_string(i)) ? 1 : 0;
  return survivors;
}

TEST(Cache, CostlyValuesKeepAQuarterAgainstOthers) {
  EXPECT_EQ(SurvivorsOfAFlood(0), 0);
  EXPECT_EQ(SurvivorsOfAFlood(2), 2);
  EXPECT_EQ(SurvivorsOfAFlood(30), 2);
}

TEST(Cache, SpareValuesFillOnlyFreeRoomAndGoFirst) {
  constexpr int64_t kTenth = 100'000;
  constexpr int64_t kSize = kTenth - 1000;
  Cache cache(10 * kTenth);
  const auto value = std::make_shared<const int>(1);
  const auto taken_of = [&](int count) {
    int taken = 0;
    for (int i = 0; i < count; ++i) taken += cache.PutIfRoom("spare " + std::to_string(i), value, kSize) ? 1 : 0;
    return taken;
  };
  cache.Put("0", value, kSize);
  EXPECT_EQ(taken_of(20), 5);
  EXPECT_NE(cache.Get<int>("spare 0"), nullptr);
  for (int i = 1; i < 8; ++i) cache.Put(std::to_string(i), value, kSize);
  EXPECT_EQ(cache.Get<int>("spare 1"), nullptr);
  EXPECT_FALSE(cache.PutIfRoom("another", value, kSize));
  for (int i = 0; i < 8; ++i) EXPECT_NE(cache.Get<int>(std::to_string(i)), nullptr);
}

TEST(Cache, AnIdleCostlyValueMakesWayToo) {
  Cache cache(1 << 20, std::chrono::hours(0));
  cache.PutCostly("old", std::make_shared<const int>(1), 4);
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  cache.Put("new", std::make_shared<const int>(2), 4);
  EXPECT_EQ(cache.Get<int>("old"), nullptr);
}

}  // namespace
}  // namespace moulin
