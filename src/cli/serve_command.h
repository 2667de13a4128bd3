#pragma once

#include <functional>
#include <string>

#include "table/lake/lake.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's.
class App;
}

namespace moulin::cli {

/// Adds `serve` and `mirror`, with their options. If one is the command given, parsing sets `command` to what runs it.
void AddServe(CLI::App& app, const std::string& lake_location, std::function<int(const table::Lake&)>& command);

}  // namespace moulin::cli
