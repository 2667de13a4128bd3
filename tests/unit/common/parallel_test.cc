#include "common/threads/parallel.h"
#include "common/scope_exit.h"

#include <gtest/gtest.h>

#include <pthread.h>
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

TEST(Helpers, ThatCannotStartLeaveTheWorkToTheCallerAndTheirPlacesFree) {
  ThreadBudget budget(3);
  const ThreadBudget::Place place(&budget);
  std::atomic<int> done = 0;
  {
    pthread_attr_t usual;
    pthread_attr_t impossible;
    ASSERT_EQ(pthread_getattr_default_np(&usual), 0);
    const ScopeExit restore([&] { pthread_setattr_default_np(&usual); });
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, size_t{1} << 60);
    ASSERT_EQ(pthread_setattr_default_np(&impossible), 0);
    ParallelFor(3, 10, [&](size_t /*index*/) { ++done; });
  }
  EXPECT_EQ(done, 10);
  std::ignore = Helpers(5, [&] { ++done; });
  EXPECT_EQ(done, 12);
}

}  // namespace
}  // namespace moulin
