#pragma once

#include <duckdb.hpp>
#include <duckdb/common/enums/merge_action_type.hpp>
#include <duckdb/execution/physical_operator.hpp>
#include <duckdb/execution/physical_plan_generator.hpp>
#include <optional>
#include <vector>

#include "sql/duckdb/table_entry.h"

namespace moulin::sql {

/// One thing that a statement may do with a row of its input. The first that applies is done.
struct WriteAction {
  duckdb::MergeActionType type = duckdb::MergeActionType::MERGE_INSERT;
  /// Absent for all rows.
  std::optional<duckdb::MergeActionCondition> when;
  duckdb::unique_ptr<duckdb::Expression> condition;
  /// For an insert or update, one for each of the table's columns. For an error, its message if it has one.
  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> values;
};

/// INSERT, UPDATE, DELETE and MERGE, all as a MERGE.
struct WritePlan {
  std::string operation;
  std::vector<WriteAction> actions;
  /// Where the input has the row's id, and then its old values. Empty for a plain INSERT.
  std::vector<duckdb::idx_t> row_id_columns;
  /// An input column that is NULL where MERGE has a row of the table and none of its source.
  std::optional<duckdb::idx_t> source_marker;
  /// The places of the columns that a plain INSERT leaves to their defaults.
  std::vector<duckdb::idx_t> left_out;
  /// With RETURNING, it gives the rows that it wrote or deleted in the place of their count: the table's columns, and
  /// for a MERGE the name of the action. Otherwise empty.
  duckdb::vector<duckdb::LogicalType> returned_types;
};

/// The operator that runs `plan` over the rows of `input`, and stages the result in the session's transaction when its
/// input ends. It keeps the order of an ordered input, since the later of two rows wins.
duckdb::PhysicalOperator& PlanWrite(duckdb::ClientContext& context, duckdb::PhysicalPlanGenerator& planner,
                                    const TableEntry& table, WritePlan plan, duckdb::PhysicalOperator& input);

}  // namespace moulin::sql
