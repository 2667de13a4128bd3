#pragma once

#include <vector>

#include "catalog/reader.h"
#include "table/model/problem.h"

namespace moulin::optimize {

/// One for each kind of upkeep that keeps failing on a table. That of the whole lake has an object without a name.
std::vector<table::Problem> ProblemsOfUpkeep(catalog::Reader& snapshot);

}  // namespace moulin::optimize
