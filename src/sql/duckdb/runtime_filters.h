#pragma once

#include <duckdb/planner/logical_operator.hpp>

namespace moulin::sql {

/// While a query runs, a join or an ORDER BY with a LIMIT tells the scans below it which values it can use. DuckDB lets
/// that pass a LIMIT or a DISTINCT ON, which then picks among other rows. This takes such filters out of a final plan.
void RemoveUnsoundFilters(duckdb::LogicalOperator& plan);

}  // namespace moulin::sql
