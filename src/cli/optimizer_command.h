#pragma once

#include <functional>

#include "table/admin/opened_lake.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace moulin::cli {

/// Adds `optimizer`, which sets `command` if it is given. Of `lake` it uses only the threads and the memory.
void AddOptimizer(CLI::App& app, const table::LakeOptions& lake, std::function<int()>& command);

}  // namespace moulin::cli
