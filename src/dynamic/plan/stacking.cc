#include "dynamic/plan/stacking.h"

#include <duckdb/parser/tableref/table_function_ref.hpp>
#include <duckdb/planner/expression/bound_comparison_expression.hpp>
#include <duckdb/planner/expression/bound_window_expression.hpp>

#include "dynamic/plan/aggregates.h"

namespace moulin::dynamic {
namespace {

std::vector<Expr> PartitionsOf(const Named& window) {
  std::vector<Expr> partitions;
  for (const OwnedExpr& key : window.value->Cast<duckdb::BoundWindowExpression>().partitions) {
    partitions.emplace_back(window.value, key.get());
  }
  return partitions;
}

/// Whether the rows of `right` are only ever compared for equality, and are neither alone nor stored together.
bool IsWorthCounting(const PlanNode& left, const PlanNode& right, const std::vector<Expr>& conditions) {
  const std::vector<Expr> keys = TargetsOf(EqualitiesOf(conditions, left.available, right.available));
  const auto leads = [&](ColumnId id) { return right.leading.contains(id); };
  return !keys.empty() && keys.size() == conditions.size() && !right.IsUniqueIn(keys) &&
         std::ranges::none_of(PlainColumns(keys), leads);
}

bool IsAlwaysTrue(const Expr& condition) {
  if (condition->GetExpressionType() != duckdb::ExpressionType::COMPARE_NOT_DISTINCT_FROM) return false;
  const auto& comparison = condition->Cast<duckdb::BoundComparisonExpression>();
  return comparison.left->Equals(*comparison.right);
}

}  // namespace

PlanNodePtr Stacker::Step(PlanNode::Operator op, PlanNodePtr input) {
  const auto* partitions = input->As<Partitions>();
  if (partitions == nullptr || shared_.contains(input)) return MakeNode(std::move(op), {std::move(input)});
  return MakeNode(*partitions, {MakeNode(std::move(op), input->inputs)});
}

Translation Stacker::Select(PlanNodePtr input, const std::vector<Expr>& values) {
  Extend extend;
  Columns outputs;
  for (const Expr& value : values) {
    const auto same = PlainColumn(value);
    outputs.push_back(same ? *same : extend.added.emplace_back(maker_.New(value->return_type), value).column);
  }
  return {extend.added.empty() ? std::move(input) : Step(std::move(extend), std::move(input)), std::move(outputs)};
}

PlanNodePtr Stacker::Where(PlanNodePtr input, std::vector<Expr> conditions) {
  std::erase_if(conditions, IsAlwaysTrue);
  if (conditions.empty()) return input;
  if (input->As<InnerJoin>() != nullptr && !shared_.contains(input)) return Inner({input}, std::move(conditions));
  return Step(Filter{std::move(conditions)}, std::move(input));
}

PlanNodePtr Stacker::Inner(const std::vector<PlanNodePtr>& inputs, std::vector<Expr> conditions) {
  std::vector<PlanNodePtr> flat;
  for (const PlanNodePtr& input : inputs) {
    const auto* join = input->As<InnerJoin>();
    if (join == nullptr || shared_.contains(input)) {
      flat.push_back(input);
      continue;
    }
    flat.insert(flat.end(), input->inputs.begin(), input->inputs.end());
    conditions.insert(conditions.begin(), join->conditions.begin(), join->conditions.end());
  }
  return MakeNode(InnerJoin{std::move(conditions)}, std::move(flat));
}

PlanNodePtr Stacker::Tested(PlanNodePtr left, const PlanNodePtr& right, SidedJoin join) {
  if (!IsWorthCounting(*left, *right, join.conditions)) return MakeNode(std::move(join), {std::move(left), right});
  const std::vector<Equality> equalities = EqualitiesOf(join.conditions, left->available, right->available);
  const Grouped keys = GroupBy(context_, maker_, right, TargetsOf(equalities), {});
  for (size_t i = 0; i < equalities.size(); ++i) {
    join.conditions[i] = Compare(join.conditions[i]->GetExpressionType(), equalities[i].from, Ref(keys.columns[i]));
  }
  return MakeNode(std::move(join), {std::move(left), keys.node});
}

Translation Stacker::FullJoin(const Translation& left, const Translation& right, const std::vector<Expr>& conditions) {
  Share(left.root);
  Share(right.root);
  std::vector<Expr> both = RefsTo(left.outputs);
  std::vector<Expr> only_right;
  for (const Column& column : left.outputs) only_right.push_back(Constant(duckdb::Value(column.type)));
  for (const Column& column : right.outputs) only_right.push_back(both.emplace_back(Ref(column)));
  return Union({Renamed(MakeNode(SidedJoin{duckdb::JoinType::LEFT, conditions}, {left.root, right.root}), both),
                Renamed(Tested(right.root, left.root, {duckdb::JoinType::ANTI, conditions}), only_right)});
}

Translation Stacker::Union(const std::vector<Translation>& inputs) {
  Columns outputs;
  for (const Column& column : inputs.front().outputs) outputs.push_back(maker_.New(column.type));
  UnionAll all;
  std::vector<PlanNodePtr> nodes;
  for (const Translation& input : inputs) {
    std::vector<Named>& columns = all.by_input.emplace_back();
    for (size_t i = 0; i < outputs.size(); ++i) columns.push_back({outputs[i], Ref(input.outputs.at(i))});
    nodes.push_back(input.root);
  }
  return {MakeNode(std::move(all), std::move(nodes)), std::move(outputs)};
}

PlanNodePtr Stacker::Windows(PlanNodePtr input, std::vector<Named> windows) {
  while (!windows.empty()) {
    // Those whose partitions lie within the coarsest's can be run with it.
    const std::vector<Expr> keys =
        PartitionsOf(*std::ranges::min_element(windows, {}, [](const Named& one) { return PartitionsOf(one).size(); }));
    const auto later = std::ranges::stable_partition(windows, [&](const Named& window) {
      const std::vector<Expr> own = PartitionsOf(window);
      return std::ranges::all_of(keys, [&](const Expr& key) {
        return std::ranges::any_of(own, [&](const Expr& other) { return other->Equals(*key); });
      });
    });
    Translation feed = Select(std::move(input), keys);
    Share(feed.root);
    input = MakeNode(Partitions{feed.outputs, feed.root},
                     {MakeNode(Window{{windows.begin(), later.begin()}, keys}, {feed.root})});
    windows.erase(windows.begin(), later.begin());
  }
  return input;
}

Translation Stacker::Renamed(const PlanNodePtr& input, const std::vector<Expr>& values) {
  Share(input);
  Extend extend{.hides_input = true};
  for (const Expr& value : values) extend.added.push_back({maker_.New(value->return_type), value});
  Columns outputs = ColumnsOf(extend.added);
  return {MakeNode(std::move(extend), {input}), std::move(outputs)};
}

Translation Stacker::Renamed(const Translation& input) { return Renamed(input.root, RefsTo(input.outputs)); }

duckdb::unique_ptr<duckdb::LogicalGet> CopyOfFunction(duckdb::ClientContext& context, const duckdb::LogicalGet& get,
                                                      duckdb::idx_t index) {
  auto copy = duckdb::make_uniq<duckdb::LogicalGet>(index, get.function, nullptr, get.returned_types, get.names,
                                                    get.virtual_columns);
  copy->parameters = get.parameters;
  copy->named_parameters = get.named_parameters;
  copy->input_table_types = get.input_table_types;
  copy->input_table_names = get.input_table_names;
  copy->ordinality_idx = get.ordinality_idx;
  copy->GetMutableColumnIds() = get.GetColumnIds();
  const duckdb::TableFunctionRef no_call;
  duckdb::TableFunctionBindInput input(copy->parameters, copy->named_parameters, copy->input_table_types,
                                       copy->input_table_names, copy->function.function_info.get(), nullptr,
                                       copy->function, no_call);
  duckdb::vector<duckdb::LogicalType> types;
  duckdb::vector<std::string> names;
  copy->bind_data = copy->function.bind(context, input, types, names);
  return copy;
}

}  // namespace moulin::dynamic
