#pragma once

#include <functional>

#include "table/admin/opened_lake.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace moulin::cli {

/// Each adds its command to `app`. If that is the one given, parsing sets `command`.
void AddBackup(CLI::App& app, std::function<int(const table::Lake&)>& command);
void AddRestore(CLI::App& app, const table::LakeOptions& lake, std::function<int()>& command);

}  // namespace moulin::cli
