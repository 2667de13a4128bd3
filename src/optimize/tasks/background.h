#pragma once

#include <functional>

namespace moulin::optimize {

/// Runs `work` and the threads that it starts at a low priority, and throws what it throws. They get the cores that
/// nothing else wants, and on a busy machine about a tenth of what a query's thread gets, so they still finish. Then
/// the memory that was freed goes back to the system. Not for work that keeps writers waiting.
void InBackground(const std::function<void()>& work);

}  // namespace moulin::optimize
