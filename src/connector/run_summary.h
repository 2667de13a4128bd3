#pragma once

#include <string>
#include <vector>

#include "load/copy.h"

namespace moulin::pipe {

/// What one pass of a pipe loaded: "6 rows from 2 files", or only the rows if it loaded no file.
std::string PassSummary(const std::vector<FileOutcome>& outcomes);

}  // namespace moulin::pipe
