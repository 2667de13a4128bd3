#pragma once

#include <vector>

#include "table/problem.h"
#include "table/transaction.h"

namespace moulin::stream {

/// Streams that are stale, or have used three quarters of one of their binlog's limits. It folds nothing.
std::vector<table::Problem> ProblemsOfStreams(table::Transaction& transaction);

}  // namespace moulin::stream
