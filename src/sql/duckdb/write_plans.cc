#include "sql/duckdb/write_plans.h"

#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression/bound_window_expression.hpp>
#include <duckdb/planner/operator/logical_delete.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_insert.hpp>
#include <duckdb/planner/operator/logical_merge_into.hpp>
#include <duckdb/planner/operator/logical_update.hpp>
#include <duckdb/planner/operator/logical_window.hpp>

#include "sql/state/statement_state.h"

namespace moulin::sql {
namespace {

using duckdb::idx_t;
using duckdb::LogicalOperatorType;
using duckdb::MergeActionType;
using Expressions = duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>;

template <typename Write>
duckdb::vector<duckdb::LogicalType> ReturnedTypes(const Write& write) {
  return write.return_chunk ? write.types : duckdb::vector<duckdb::LogicalType>();
}

std::vector<idx_t> Counting(idx_t first, idx_t count) {
  std::vector<idx_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Expressions References(const duckdb::PhysicalOperator& input, std::span<const idx_t> columns) {
  Expressions references;
  for (const idx_t column : columns) {
    references.push_back(duckdb::make_uniq<duckdb::BoundReferenceExpression>(input.types[column], column));
  }
  return references;
}

/// The old row's values, but for those that an UPDATE sets.
Expressions UpdatedValues(const WritePlan& plan, const duckdb::PhysicalOperator& input,
                          const duckdb::vector<duckdb::PhysicalIndex>& columns, Expressions& given,
                          const Expressions& defaults) {
  Expressions values = References(input, std::span(plan.row_id_columns).subspan(1));
  for (size_t i = 0; i < columns.size(); ++i) {
    const bool is_default = given[i]->GetExpressionType() == duckdb::ExpressionType::VALUE_DEFAULT;
    values[columns[i].index] = is_default ? defaults[columns[i].index]->Copy() : std::move(given[i]);
  }
  return values;
}

Expressions InsertedValues(duckdb::BoundMergeIntoAction& action, const Expressions& defaults) {
  if (action.column_index_map.empty()) return std::move(action.expressions);
  Expressions values;
  for (idx_t column = 0; column < defaults.size(); ++column) {
    const idx_t given = action.column_index_map[duckdb::PhysicalIndex(column)];
    values.push_back(given == duckdb::DConstants::INVALID_INDEX ? defaults[column]->Copy()
                                                                : std::move(action.expressions[given]));
  }
  return values;
}

/// The first operator of a type on the way down through first children.
duckdb::LogicalOperator* FindBelow(duckdb::LogicalOperator* plan, LogicalOperatorType type) {
  while (plan->type != type) {
    if (plan->children.empty()) return nullptr;
    // The statement itself comes after its common table expressions.
    plan = plan->children[plan->type == LogicalOperatorType::LOGICAL_MATERIALIZED_CTE ? 1 : 0].get();
  }
  return plan;
}

}  // namespace

WritePlan InsertPlan(duckdb::LogicalInsert& insert, const duckdb::PhysicalOperator& input) {
  WritePlan plan{.operation = "INSERT", .returned_types = ReturnedTypes(insert)};
  plan.actions.push_back({.values = References(input, Counting(0, input.types.size()))});
  for (idx_t column = 0; column < insert.column_index_map.size(); ++column) {
    if (insert.column_index_map[duckdb::PhysicalIndex(column)] == duckdb::DConstants::INVALID_INDEX) {
      plan.left_out.push_back(column);
    }
  }
  return plan;
}

WritePlan DeletePlan(duckdb::LogicalDelete& remove) {
  WritePlan plan{.operation = "DELETE", .returned_types = ReturnedTypes(remove)};
  plan.actions.push_back({MergeActionType::MERGE_DELETE});
  for (const auto& column : remove.expressions) {
    plan.row_id_columns.push_back(column->Cast<duckdb::BoundReferenceExpression>().index);
  }
  return plan;
}

WritePlan UpdatePlan(duckdb::LogicalUpdate& update, const duckdb::PhysicalOperator& input) {
  const idx_t count = update.table.GetRowIdColumns().size();
  WritePlan plan{.operation = "UPDATE",
                 .row_id_columns = Counting(input.types.size() - count, count),
                 .returned_types = ReturnedTypes(update)};
  plan.actions.push_back(
      {.type = MergeActionType::MERGE_UPDATE,
       .values = UpdatedValues(plan, input, update.columns, update.expressions, update.bound_defaults)});
  return plan;
}

WritePlan MergePlan(duckdb::LogicalMergeInto& merge, const duckdb::PhysicalOperator& input) {
  WritePlan plan{.operation = "MERGE",
                 .row_id_columns = Counting(merge.row_id_start, merge.table.GetRowIdColumns().size()),
                 .returned_types = ReturnedTypes(merge)};
  if (merge.source_marker.IsValid()) plan.source_marker = merge.source_marker.GetIndex();
  for (auto& [when, actions] : merge.actions) {
    for (auto& bound : actions) {
      WriteAction action{bound->action_type, when, std::move(bound->condition)};
      if (action.type == MergeActionType::MERGE_UPDATE) {
        action.values = UpdatedValues(plan, input, bound->columns, bound->expressions, merge.bound_defaults);
      } else if (action.type == MergeActionType::MERGE_INSERT) {
        action.values = InsertedValues(*bound, merge.bound_defaults);
      } else {
        action.values = std::move(bound->expressions);
      }
      plan.actions.push_back(std::move(action));
    }
  }
  return plan;
}

void CheckOverwrite(duckdb::LogicalOperator& plan) {
  duckdb::LogicalOperator* insert = FindBelow(&plan, LogicalOperatorType::LOGICAL_INSERT);
  if (insert != nullptr && insert->Cast<duckdb::LogicalInsert>().table.catalog.GetName() == kWorkspace) return;
  throw InputError(
      "INSERT OVERWRITE works only on the lake's tables, and without ON CONFLICT; use DELETE, then INSERT");
}

void OrderDuplicates(duckdb::Binder& binder, duckdb::LogicalOperator& plan) {
  duckdb::LogicalOperator* above = FindBelow(&plan, LogicalOperatorType::LOGICAL_MERGE_INTO);
  duckdb::LogicalOperator* below = above != nullptr ? FindBelow(above, LogicalOperatorType::LOGICAL_DISTINCT) : nullptr;
  if (below == nullptr) return;
  const auto& merge = above->Cast<duckdb::LogicalMergeInto>();
  auto& distinct = below->Cast<duckdb::LogicalDistinct>();
  // A user's own DISTINCT ON without an order may keep any row, so it does no harm to choose for that too.
  if (merge.table.catalog.GetName() != kWorkspace || distinct.distinct_type != duckdb::DistinctType::DISTINCT_ON ||
      distinct.order_by) {
    return;
  }
  const bool last_wins = merge.actions.contains(duckdb::MergeActionCondition::WHEN_MATCHED);

  auto row_number = duckdb::make_uniq<duckdb::BoundWindowExpression>(duckdb::ExpressionType::WINDOW_ROW_NUMBER,
                                                                     duckdb::LogicalType::BIGINT, nullptr, nullptr);
  row_number->start = duckdb::WindowBoundary::UNBOUNDED_PRECEDING;
  row_number->end = duckdb::WindowBoundary::CURRENT_ROW_ROWS;
  auto window = duckdb::make_uniq<duckdb::LogicalWindow>(binder.GenerateTableIndex());
  window->expressions.push_back(std::move(row_number));
  window->children.push_back(std::move(distinct.children[0]));
  distinct.order_by = duckdb::make_uniq<duckdb::BoundOrderModifier>();
  distinct.order_by->orders.emplace_back(
      last_wins ? duckdb::OrderType::DESCENDING : duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_LAST,
      duckdb::make_uniq<duckdb::BoundColumnRefExpression>(duckdb::LogicalType::BIGINT,
                                                          duckdb::ColumnBinding(window->window_index, 0)));
  distinct.children[0] = std::move(window);
}

}  // namespace moulin::sql
