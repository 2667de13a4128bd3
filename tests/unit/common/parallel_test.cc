#include "common/threads/parallel.h"

#include <gtest/gtest.h>

#include <atomic>

namespace moulin {
namespace {

size_t HelpersToBeHad() {
  std::atomic<size_t> started = 0;
  {
    const Helpers helpers(10, [&] { ++started; });
  }
  return started;
}

TEST(ThreadBudget, HelpersAreOnlyAsManyAsItsFreePlaces) {
  ThreadBudget budget(3);
  {
    const ThreadBudget::Place place(&budget);
    EXPECT_EQ(HelpersToBeHad(), 2);
    const Helpers busy(1, [] {});
    EXPECT_EQ(HelpersToBeHad(), 1);
  }
  EXPECT_EQ(HelpersToBeHad(), 10);
}

TEST(ThreadBudget, AThreadThatIsAwayLetsAnotherIn) {
  ThreadBudget budget(1);
  const ThreadBudget::Place place(&budget);
  size_t others_helpers = 1;
  {
    const ThreadBudget::Away away;
    const std::jthread other([&] {
      const ThreadBudget::Place taken(&budget);
      others_helpers = HelpersToBeHad();
    });
  }
  EXPECT_EQ(others_helpers, 0);
  EXPECT_EQ(HelpersToBeHad(), 0);
}

}  // namespace
}  // namespace moulin
