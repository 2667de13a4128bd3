#pragma once

#include <duckdb.hpp>

#include "sql/duckdb/write_operator.h"

namespace moulin::sql {

// Each of DuckDB's writing statements as a WritePlan. They take the operator's expressions.

/// `input` has a value for every column.
WritePlan InsertPlan(duckdb::LogicalInsert& insert, const duckdb::PhysicalOperator& input);
WritePlan DeletePlan(duckdb::LogicalDelete& remove);
WritePlan UpdatePlan(duckdb::LogicalUpdate& update, const duckdb::PhysicalOperator& input);
WritePlan MergePlan(duckdb::LogicalMergeInto& merge, const duckdb::PhysicalOperator& input);

/// DuckDB turns ON CONFLICT into a MERGE whose source keeps any one row of each key. This makes it the last, or for
/// DO NOTHING the first.
void OrderDuplicates(duckdb::Binder& binder, duckdb::LogicalOperator& plan);

/// Throws InputError unless the plan inserts into one of the lake's tables, as no other can be overwritten.
void CheckOverwrite(duckdb::LogicalOperator& plan);

}  // namespace moulin::sql
