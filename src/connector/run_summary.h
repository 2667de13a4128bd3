#pragma once

#include <string>
#include <vector>

#include "load/copy.h"

namespace moulin::connector {

/// What one run of a pipe loaded: "6 rows from 2 files", or only the rows if it loaded no file.
std::string RunSummary(const std::vector<load::LoadOutcome>& outcomes);

}  // namespace moulin::connector
