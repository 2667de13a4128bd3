#include "dynamic/plan/lineage.h"

#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <duckdb/planner/expression/bound_window_expression.hpp>

namespace moulin::dynamic {
namespace {

/// A Flow, as far as some node.
struct Reach {
  const Scan* scan = nullptr;
  std::map<ColumnId, Expr> copies;
  ColumnSet derived;
  bool is_selected = false;
  bool is_united = false;

  bool IsIn(const Expr& expression) const {
    return expression && std::ranges::any_of(ColumnsIn(expression), [&](const Column& column) {
             return copies.contains(column.id) || derived.contains(column.id);
           });
  }

  /// For a value that does not follow from one row.
  void Derive(const Named& named) {
    if (IsIn(named.value)) derived.insert(named.column.id);
  }

  void Fill(const Named& named) {
    std::vector<Named> read;
    for (const Column& column : ColumnsIn(named.value)) {
      if (!copies.contains(column.id)) return Derive(named);
      read.push_back({column, copies.at(column.id)});
    }
    if (!read.empty())
      copies[named.column.id] = PlainColumn(named.value) ? read[0].value : Substituted(named.value, read);
  }

  void Select(const std::vector<Expr>& conditions) {
    is_selected = is_selected || std::ranges::any_of(conditions, [&](const Expr& one) { return IsIn(one); });
  }

  void KeepOnly(const ColumnSet& columns) {
    std::erase_if(copies, [&](const auto& copy) { return !columns.contains(copy.first); });
    std::erase_if(derived, [&](ColumnId id) { return !columns.contains(id); });
  }

  bool operator==(const Reach&) const = default;
};
using Reaches = std::vector<Reach>;

bool IsTotal(const std::string& aggregate) {
  constexpr std::array kTotals = {"count", "count_star",      "count_if", "countif",
                                  "sum",   "sum_no_overflow", "avg",      "mean"};
  return std::ranges::count(kTotals, aggregate) > 0;
}

bool GivesValues(const duckdb::BoundWindowExpression& window) {
  using enum duckdb::ExpressionType;
  constexpr std::array kRanks = {WINDOW_ROW_NUMBER,   WINDOW_RANK,      WINDOW_RANK_DENSE,
                                 WINDOW_PERCENT_RANK, WINDOW_CUME_DIST, WINDOW_NTILE};
  return window.aggregate ? !IsTotal(window.aggregate->name) : std::ranges::count(kRanks, window.type) == 0;
}

/// Adds what a node makes of a reach that comes by one of its inputs.
struct ReachStep {
  const PlanNode& node;
  size_t input;
  Reach reach;
  Reaches& out;

  /// Those that make no columns.
  void operator()(const auto& /*op*/) { out.push_back(reach); }

  void operator()(const Extend& extend) { FillAll(extend.added); }

  void operator()(const UnionAll& all) {
    reach.is_united = true;
    FillAll(all.by_input[input]);
  }

  void operator()(const Filter& filter) {
    reach.Select(filter.conditions);
    out.push_back(reach);
  }

  void operator()(const Unnest& unnest) {
    if (std::ranges::any_of(unnest.arguments, [&](const Expr& argument) { return reach.IsIn(argument); }))
      reach.derived.merge(IdsOf(ColumnsOf(unnest.added)));
    for (const Named& named : unnest.added) reach.Derive(named);
    out.push_back(reach);
  }

  void operator()(const InnerJoin& join) { Join(join.conditions); }

  void operator()(const SidedJoin& join) {
    if (join.type != duckdb::JoinType::LEFT) reach.Select(join.conditions);
    // A row of the first input is also there if it meets none.
    const bool is_met = input == 1 && (join.type == duckdb::JoinType::LEFT || join.type == duckdb::JoinType::SINGLE);
    Join(is_met ? join.conditions : std::vector<Expr>());
  }

  void operator()(const Groups& groups) {
    for (const Measure& measure : groups.measures) {
      if (!IsTotal(measure.aggregate.value->Cast<duckdb::BoundAggregateExpression>().function.name))
        reach.Derive(measure.aggregate);
    }
    reach.is_selected = false;
    FillAll(groups.keys);
  }

  void operator()(const Window& window) {
    out.push_back(reach);
    // Any row of its partition may get them.
    Reach spread = reach;
    spread.KeepOnly(PlainColumns(window.keys));
    spread.derived.clear();
    for (const auto& [column, value] : window.added) {
      if (reach.IsIn(value) && GivesValues(value->Cast<duckdb::BoundWindowExpression>()))
        spread.derived.insert(column.id);
    }
    if (!spread.derived.empty()) out.push_back(std::move(spread));
  }

  void FillAll(const std::vector<Named>& columns) {
    for (const Named& named : columns) reach.Fill(named);
    out.push_back(reach);
  }

  /// A column that must equal a copy is one too.
  void Join(const std::vector<Expr>& conditions) {
    const ColumnSet& own = node.inputs[input]->available;
    ColumnSet others = node.available;
    std::erase_if(others, [&](ColumnId id) { return own.contains(id); });
    for (const Equality& equality : EqualitiesOf(conditions, own, others)) {
      const auto from = PlainColumn(equality.from);
      const auto to = PlainColumn(equality.to);
      if (from && to && reach.copies.contains(from->id) && !HasLookalikes(to->type)) reach.Fill({*to, equality.from});
    }
    out.push_back(reach);
  }
};

Reaches ReachesOf(const PlanNode& node, const std::map<const PlanNode*, Reaches>& below) {
  Reaches found;
  if (const auto* scan = node.As<Scan>()) {
    Reach& reach = found.emplace_back(scan);
    for (const auto& [column, field] : scan->fields) reach.copies[column.id] = Ref(column);
  }
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    for (const Reach& reach : below.at(node.inputs[input].get()))
      std::visit(ReachStep{node, input, reach, found}, node.op);
  }
  Reaches distinct;
  for (Reach& reach : found) {
    reach.KeepOnly(node.available);
    if ((!reach.copies.empty() || !reach.derived.empty()) && std::ranges::count(distinct, reach) == 0)
      distinct.push_back(std::move(reach));
  }
  return distinct;
}

}  // namespace

std::vector<Flow> FlowsOf(const RefreshPlan& plan) {
  std::vector<Flow> flows;
  if (!plan.root) {
    for (const Source& source : plan.sources) flows.push_back({source.table->record.id});
    return flows;
  }
  std::map<const PlanNode*, Reaches> reaches;
  for (const PlanNode* node : BottomUp(*plan.root)) reaches[node] = ReachesOf(*node, reaches);
  for (const Reach& reach : reaches.at(plan.root.get())) {
    Flow flow{reach.scan->table->record.id, reach.scan->fields, {}, false, reach.is_selected, reach.is_united};
    for (size_t place = 0; place < plan.outputs.size(); ++place) {
      const ColumnId id = plan.outputs[place].id;
      if (reach.copies.contains(id)) flow.copies[place] = reach.copies.at(id);
      flow.has_derived = flow.has_derived || reach.derived.contains(id);
    }
    if (flow.has_derived || !flow.copies.empty()) flows.push_back(std::move(flow));
  }
  return flows;
}

}  // namespace moulin::dynamic
