#pragma once

#include <functional>
#include <string>
#include <vector>

#include "stream/stream.h"
#include "table/model/problem.h"

namespace moulin::stream {

/// What to do about a stale stream. That depends on the pipe that it feeds, of which this room knows nothing.
struct StaleAdvice {
  std::function<std::string(table::Transaction&, const Stream&)> remedy;
  std::function<std::vector<table::Fix>(table::Transaction&, const Stream&)> fixes;
};

/// Streams that are stale, or have used three quarters of one of their binlog's limits. It folds nothing.
std::vector<table::Problem> ProblemsOfStreams(table::Transaction& transaction, const StaleAdvice& advice);

}  // namespace moulin::stream
