#pragma once

#include <duckdb.hpp>

namespace moulin::sql {

/// Has each function that reads the clock, chance or the session note its name in StatementState::unstable_call when
/// it is bound. A plan does not show them all: DuckDB evaluates a table function's arguments at once, hides the body of
/// a lambda, and marks some of its clocks as constant.
void WatchUnstableCalls(duckdb::DatabaseInstance& database);

}  // namespace moulin::sql
