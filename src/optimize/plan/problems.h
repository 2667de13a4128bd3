#pragma once

#include <vector>

#include "catalog/reader.h"
#include "table/model/problem.h"

namespace moulin::optimize {

/// One for each kind of maintenance that keeps failing on a table. That of the whole lake has an object without a name.
std::vector<table::Problem> ProblemsOfMaintenance(catalog::Reader& snapshot);

}  // namespace moulin::optimize
