#include "sql/duckdb/runtime_filters.h"

#include <duckdb/execution/operator/join/join_filter_pushdown.hpp>
#include <duckdb/planner/operator/list.hpp>
#include <set>

namespace moulin::sql {
namespace {

/// Some scans of a plan, by where each takes the filters of joins. That is null if it takes none.
struct FilterTakers {
  std::set<const duckdb::DynamicTableFilterSet*> all;
  /// Those under an operator that picks some of its rows.
  std::set<const duckdb::DynamicTableFilterSet*> picked_from;
};

bool PicksRows(const duckdb::LogicalOperator& op) {
  using enum duckdb::LogicalOperatorType;
  if (op.type != LOGICAL_DISTINCT) return op.type == LOGICAL_LIMIT || op.type == LOGICAL_TOP_N;
  return op.Cast<duckdb::LogicalDistinct>().distinct_type == duckdb::DistinctType::DISTINCT_ON;
}

FilterTakers MendFilters(duckdb::LogicalOperator& op) {
  using enum duckdb::LogicalOperatorType;
  FilterTakers scans;
  for (const auto& child : op.children) {
    FilterTakers below = MendFilters(*child);
    scans.all.merge(below.all);
    scans.picked_from.merge(below.picked_from);
  }
  if (op.type == LOGICAL_GET) scans.all.insert(op.Cast<duckdb::LogicalGet>().dynamic_filters.get());
  if (op.type == LOGICAL_TOP_N && !scans.picked_from.empty()) op.Cast<duckdb::LogicalTopN>().dynamic_filter.reset();
  if (op.type == LOGICAL_COMPARISON_JOIN) {
    auto& pushdown = op.Cast<duckdb::LogicalComparisonJoin>().filter_pushdown;
    const auto is_unsound = [&](const duckdb::JoinFilterPushdownFilter& filter) {
      return scans.picked_from.contains(filter.dynamic_filters.get());
    };
    if (pushdown && std::ranges::any_of(pushdown->probe_info, is_unsound)) pushdown.reset();
  }
  if (PicksRows(op)) scans.picked_from = scans.all;
  return scans;
}

}  // namespace

void RemoveUnsoundFilters(duckdb::LogicalOperator& plan) { MendFilters(plan); }

}  // namespace moulin::sql
