#pragma once

#include <vector>

#include "table/commit/transaction.h"
#include "table/model/problem.h"

namespace moulin::pipe {

/// Blocked and invalid pipes, long outages, failed and skipped files, and rejected rows. It asks only the catalog.
std::vector<table::Problem> ProblemsOfLoading(table::Transaction& transaction);

}  // namespace moulin::pipe
