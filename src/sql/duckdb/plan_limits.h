#pragma once

namespace duckdb {
class LogicalOperator;
}

namespace moulin::sql {

/// Throws InputError for a plan, not yet optimized, on which DuckDB would spend time that no interrupt ends or memory
/// that no budget counts.
void CheckPlanSize(const duckdb::LogicalOperator& plan);

}  // namespace moulin::sql
