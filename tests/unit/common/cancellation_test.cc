#include <gmock/gmock.h>
#include <thread>

#include "common/error.h"
#include "common/threads/cancellation.h"
#include "common/threads/parallel.h"

namespace moulin {
namespace {

using std::chrono::hours;

TEST(Cancellation, AScopeHearsThoseAroundItAndNotThoseInside) {
  std::stop_source outer;
  std::stop_source inner;
  const CancelScope around(outer.get_token());
  {
    const CancelScope scope(inner.get_token());
    inner.request_stop();
    EXPECT_THROW(Sleep(hours(1)), CancelledError);
  }
  EXPECT_FALSE(Cancelled());
  const CancelScope scope(std::stop_source().get_token());
  const std::jthread canceller([&] { outer.request_stop(); });
  EXPECT_THROW(Sleep(hours(1)), CancelledError);
  const CancelScope shield = CancelScope::Shield();
  EXPECT_FALSE(Cancelled());
}

TEST(Cancellation, ReachesTheThreadsOfAParallelLoop) {
  std::stop_source source;
  const CancelScope scope(source.get_token());
  std::atomic<int> started = 0;
  const auto wait = [&](size_t /*index*/) {
    if (++started == 3) source.request_stop();
    Sleep(hours(1));
  };
  EXPECT_THROW(ParallelFor(3, 3, wait), CancelledError);
}

TEST(Cancellation, EndsAWaitForAPlaceAndLeavesTheBudgetWhole) {
  ThreadBudget budget(1);
  {
    const ThreadBudget::Place held(&budget);
    const std::jthread waiter([&](const std::stop_token& stop) {
      const CancelScope scope(stop);
      EXPECT_THROW(ThreadBudget::Place{&budget}, CancelledError);
    });
  }
  const ThreadBudget::Place again(&budget);
  bool has_spare = false;
  std::ignore = Helpers(1, [&] { has_spare = true; });
  EXPECT_FALSE(has_spare);
}

}  // namespace
}  // namespace moulin
