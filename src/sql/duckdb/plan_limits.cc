#include "sql/duckdb/plan_limits.h"

#include <duckdb/planner/operator/logical_cteref.hpp>
#include <duckdb/planner/operator/logical_materialized_cte.hpp>
#include <map>

#include "common/error.h"

namespace moulin::sql {
namespace {

using duckdb::LogicalOperatorType;

/// Each has a vector of 2,048 values in every thread.
constexpr size_t kMostColumns = 20'000;
/// Pushing filters down visits what is under an aggregate twice, so each further one doubles the time.
constexpr int kMostStackedAggregates = 20;

/// Returns the most aggregates on a way down from `node`. `in_cte` has that of each WITH query that has been passed.
int CheckTree(const duckdb::LogicalOperator& node, std::map<duckdb::idx_t, int>& in_cte) {
  if (node.type == LogicalOperatorType::LOGICAL_PROJECTION && node.expressions.size() > kMostColumns) {
    throw InputError("a query has at most {} columns", kMostColumns);
  }
  if (node.type == LogicalOperatorType::LOGICAL_CTE_REF) return in_cte[node.Cast<duckdb::LogicalCTERef>().cte_index];
  int stacked = 0;
  for (const auto& child : node.children) {
    stacked = std::max(stacked, CheckTree(*child, in_cte));
    if (node.type == LogicalOperatorType::LOGICAL_MATERIALIZED_CTE && child == node.children.front()) {
      in_cte[node.Cast<duckdb::LogicalMaterializedCTE>().table_index] = stacked;
    }
  }
  if (node.type == LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY && ++stacked > kMostStackedAggregates) {
    throw InputError("a query stacks at most {} aggregates and scalar subqueries; put a step of it in a TEMP table",
                     kMostStackedAggregates);
  }
  return stacked;
}

}  // namespace

void CheckPlanSize(const duckdb::LogicalOperator& plan) {
  std::map<duckdb::idx_t, int> in_cte;
  CheckTree(plan, in_cte);
}

}  // namespace moulin::sql
