#pragma once

// Reading all data files to list the lake's problems would take too long. So a statement that meets a damaged one notes
// that in the catalog, and only those are looked at again.

#include <string_view>
#include <vector>

#include "table/lake/lake.h"
#include "table/model/problem.h"

namespace moulin::table {

/// `message` is that of a CorruptError. Does nothing if it names no present data file, or if the catalog is busy.
void NoteDamageMet(const Lake& lake, std::string_view message);

/// One for each noted file that its table still needs, and that is still damaged.
std::vector<Problem> ProblemsOfDamageMet(const Lake& lake, catalog::Reader& snapshot);

}  // namespace moulin::table
