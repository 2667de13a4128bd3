#include "optimize/tasks/background.h"

#include <malloc.h>
#include <unistd.h>

#include <exception>
#include <thread>
#include <tuple>

#include "common/threads/cancellation.h"

namespace moulin::optimize {

void InBackground(const std::function<void()>& work) {
  constexpr int kNiceness = 10;
  std::exception_ptr failure;
  // On Linux each thread has its own priority, and cannot raise it again.
  std::thread(CancelledWithCaller([&] {
    std::ignore = nice(kNiceness);
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
  })).join();
  malloc_trim(0);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace moulin::optimize
