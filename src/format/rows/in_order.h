#pragma once

#include <functional>

#include "format/rows/format.h"

namespace moulin::format {

/// Adds a task's result to those of the tasks before it.
using Merge = std::function<void()>;
using OrderedWork = std::function<Merge()>;

/// Runs the tasks that `next` gives until it gives null, on the engine's threads if the file is large. Calls of `next`
/// are one at a time, and so are the merges, which are in order. Of several exceptions, the earliest in that order is
/// thrown, so the outcome does not depend on timing.
void RunInOrder(const Input& input, const std::function<OrderedWork()>& next);

}  // namespace moulin::format
