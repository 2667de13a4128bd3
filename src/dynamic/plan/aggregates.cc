#include "dynamic/plan/aggregates.h"

#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression/bound_window_expression.hpp>

namespace moulin::dynamic {
namespace {

using duckdb::LogicalType;

/// (sum, count, ten to the scale). It divides as DuckDB's avg does, in `Real`, so that the two agree in every bit.
template <typename Real>
void Divide(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  duckdb::TernaryExecutor::Execute<duckdb::hugeint_t, int64_t, double, double>(
      arguments.data[0], arguments.data[1], arguments.data[2], result, arguments.size(),
      [](duckdb::hugeint_t sum, int64_t count, double unit) {
        return static_cast<double>(duckdb::Hugeint::Cast<Real>(sum) / (static_cast<Real>(count) * unit));
      });
}

Expr AverageOf(const Expr& sum, const Expr& count, const LogicalType& of) {
  const bool is_narrow = of.InternalType() == duckdb::PhysicalType::INT16;
  const double unit =
      of.id() == duckdb::LogicalTypeId::DECIMAL
          ? duckdb::Hugeint::Cast<double>(duckdb::Hugeint::POWERS_OF_TEN[duckdb::DecimalType::GetScale(of)])
          : 1;
  duckdb::vector<OwnedExpr> arguments;
  for (const Expr& argument : {sum, count, Constant(duckdb::Value::DOUBLE(unit))})
    arguments.push_back(argument->Copy());
  const duckdb::ScalarFunction function(is_narrow ? "narrow_average" : "wide_average",
                                        {sum->return_type, LogicalType::BIGINT, LogicalType::DOUBLE},
                                        LogicalType::DOUBLE, is_narrow ? Divide<double> : Divide<long double>);
  return std::make_shared<duckdb::BoundFunctionExpression>(LogicalType::DOUBLE, function, std::move(arguments),
                                                           nullptr);
}

bool IsExactNumber(const LogicalType& type) {
  return type.IsIntegral() || type.id() == duckdb::LogicalTypeId::DECIMAL ||
         type.id() == duckdb::LogicalTypeId::BOOLEAN;
}

class MeasureMaker {
 public:
  MeasureMaker(duckdb::ClientContext& context, ColumnMaker& maker) : context_(context), maker_(maker) {
    Add(CallAggregate(context, "count_star", {}), Accumulation::kAdd);
  }

  /// The aggregate's value, from the measures.
  Expr ValueOf(const Expr& whole) {
    const auto& aggregate = whole->Cast<duckdb::BoundAggregateExpression>();
    const std::string& name = aggregate.function.name;
    if (aggregate.IsDistinct() || aggregate.order_bys || aggregate.children.size() > 1)
      return Add(whole, Accumulation::kRecompute);
    if (name == "count" || name == "count_star") return Add(whole, Accumulation::kAdd);
    if (name == "min" || name == "max")
      return Add(whole, name == "min" ? Accumulation::kLeast : Accumulation::kGreatest);
    const bool is_sum = name == "sum" || name == "count_if" || name == "countif";
    if ((!is_sum && name != "avg" && name != "mean") || !IsExactNumber(aggregate.children[0]->return_type)) {
      return Add(whole, Accumulation::kRecompute);
    }
    const Expr argument(whole, aggregate.children[0].get());
    const Expr filter = aggregate.filter ? Expr(whole, aggregate.filter.get()) : nullptr;
    const Expr sum = Add(is_sum ? whole : CallAggregate(context_, "sum", {argument}, filter), Accumulation::kAdd);
    const Expr count = Add(CallAggregate(context_, "count", {argument}, filter), Accumulation::kAdd);
    return If(IsPositive(count), is_sum ? sum : AverageOf(sum, count, argument->return_type));
  }

  Expr Add(const Expr& aggregate, Accumulation merge) {
    for (const Measure& measure : measures_) {
      if (measure.aggregate.value->Equals(*aggregate)) return Ref(measure.aggregate.column);
    }
    return Ref(measures_.emplace_back(Named{maker_.New(aggregate->return_type), aggregate}, merge).aggregate.column);
  }

  std::vector<Measure> Finish() { return std::move(measures_); }

 private:
  duckdb::ClientContext& context_;
  ColumnMaker& maker_;
  std::vector<Measure> measures_;
};

/// Leaves out the keys that follow from the others, and first those that may be NULL.
std::vector<Named> IdentifyingKeys(const PlanNode& input, std::vector<Named> keys) {
  for (const bool spares_not_null : {true, false}) {
    for (size_t i = keys.size(); i-- > 0;) {
      const auto own = PlainColumn(keys[i].value);
      if ((spares_not_null && own && input.not_null.contains(own->id)) || !KeepsEquality(keys[i].value)) continue;
      std::vector<Expr> others;
      std::ranges::transform(keys, std::back_inserter(others), &Named::value);
      others.erase(others.begin() + static_cast<int64_t>(i));
      if (!std::ranges::includes(input.DeterminedBy(PlainColumns(others)), IdsOf(ColumnsIn(keys[i].value)))) continue;
      keys.erase(keys.begin() + static_cast<int64_t>(i));
    }
  }
  return keys;
}

/// In the order of the keys, so that groups that change together tend to be stored together.
Expr Packed(duckdb::ClientContext& context, const PlanNode& input, const std::vector<Named>& keys) {
  if (keys.empty()) return Constant(duckdb::Value::BIGINT(0));
  const auto first = PlainColumn(keys.front().value);
  if (keys.size() == 1 && first && input.not_null.contains(first->id) &&
      (first->type == LogicalType::BIGINT || first->type == LogicalType::INTEGER)) {
    return Ref(keys.front().column);
  }
  std::vector<Expr> arguments;
  for (const Named& key : keys) arguments.insert(arguments.end(), {Ref(key.column), Constant("ASC NULLS LAST")});
  return Call(context, "create_sort_key", arguments);
}

Grouped GroupsOf(duckdb::ClientContext& context, ColumnMaker& maker, PlanNodePtr input, const std::vector<Expr>& keys,
                 std::vector<Measure> measures) {
  Groups groups{.measures = std::move(measures)};
  for (const Expr& key : keys) groups.keys.push_back({maker.New(key->return_type), key});
  const std::vector<Named> identifying = IdentifyingKeys(*input, groups.keys);
  groups.identifying = ColumnsOf(identifying);
  const Expr packed = Packed(context, *input, identifying);
  groups.packed_key = {maker.New(packed->return_type), packed};
  Columns columns = ColumnsOf(groups.keys);
  return {MakeNode(std::move(groups), {std::move(input)}), std::move(columns)};
}

/// The input of a join that an aggregate takes all its measures from, and the columns by which it is joined.
struct Facts {
  size_t input = 0;
  Columns links;
  /// Whether the join makes up a row of NULLs where it has none.
  bool is_padded = false;
};

const std::vector<Expr>* ConditionsOf(const PlanNode& node) {
  if (const auto* inner = node.As<InnerJoin>()) return &inner->conditions;
  const auto* sided = node.As<SidedJoin>();
  return sided != nullptr && sided->type == duckdb::JoinType::LEFT ? &sided->conditions : nullptr;
}

bool IsWholeTable(const PlanNode& node) {
  return node.As<Extend>() != nullptr ? IsWholeTable(*node.inputs[0]) : node.As<Scan>() != nullptr;
}

bool IsOfFacts(const Measure& measure, const PlanNode& facts, bool is_padded) {
  const auto& call = measure.aggregate.value->Cast<duckdb::BoundAggregateExpression>();
  const auto is_column = [](const OwnedExpr& child) {
    return child->GetExpressionClass() == duckdb::ExpressionClass::BOUND_COLUMN_REF;
  };
  return measure.merge != Accumulation::kRecompute &&
         std::ranges::includes(facts.available, IdsOf(ColumnsIn(measure.aggregate.value))) &&
         (!is_padded || (!call.filter && std::ranges::all_of(call.children, is_column)));
}

/// Facts are grouped before the join if finding them by their links would take a scan, and the links are another
/// table's key, which bounds the number of groups.
std::optional<Facts> FactsToGroupFirst(const PlanNode& join, const std::vector<Expr>& keys,
                                       const std::vector<Measure>& measures) {
  const std::vector<Expr>* conditions = ConditionsOf(join);
  for (size_t i = 0; conditions != nullptr && i < join.inputs.size(); ++i) {
    const PlanNode& input = *join.inputs[i];
    Facts facts{.input = i, .is_padded = i == 1 && join.As<SidedJoin>() != nullptr};
    std::vector<Expr> links;
    for (const Column& column : ColumnsIn(AllOf(*conditions))) {
      if (!input.available.contains(column.id) || Has(facts.links, column.id)) continue;
      links.push_back(Ref(facts.links.emplace_back(column)));
    }
    const auto is_link_or_other = [&](const Column& column) {
      return !input.available.contains(column.id) || Has(facts.links, column.id);
    };
    const auto names_its_key = [&](const PlanNodePtr& other) {
      const auto equalities = EqualitiesOf(*conditions, input.available, other->available);
      return other.get() != &input && IsWholeTable(*other) && equalities.size() == links.size() &&
             other->IsUniqueIn(TargetsOf(equalities));
    };
    if (!links.empty() && !input.IsUniqueIn(links) &&
        std::ranges::none_of(facts.links, [&](const Column& link) { return input.leading.contains(link.id); }) &&
        std::ranges::any_of(join.inputs, names_its_key) &&
        std::ranges::all_of(keys,
                            [&](const Expr& key) { return std::ranges::all_of(ColumnsIn(key), is_link_or_other); }) &&
        std::ranges::all_of(measures,
                            [&](const Measure& measure) { return IsOfFacts(measure, input, facts.is_padded); })) {
      return facts;
    }
  }
  return std::nullopt;
}

/// Groups the facts by their links before the join, so that a change of what they link to finds its totals by their
/// key. `values` gets what each measure then is.
Grouped GroupsOverGroupedFacts(duckdb::ClientContext& context, ColumnMaker& maker, const PlanNode& join,
                               const Facts& facts, std::vector<Expr> keys, const std::vector<Measure>& measures,
                               std::vector<Named>& values) {
  const std::vector<Expr> links = RefsTo(facts.links);
  const Grouped partial = GroupsOf(context, maker, join.inputs[facts.input], links, measures);
  std::vector<Named> renamed;
  renamed.reserve(links.size());
  for (size_t i = 0; i < links.size(); ++i) renamed.push_back({facts.links[i], Ref(partial.columns[i])});
  std::vector<Expr> conditions = *ConditionsOf(join);
  for (auto* expressions : {&conditions, &keys}) {
    for (Expr& expression : *expressions) expression = Substituted(expression, renamed);
  }
  std::vector<PlanNodePtr> inputs = join.inputs;
  inputs[facts.input] = partial.node;
  PlanNodePtr joined = join.As<InnerJoin>() != nullptr
                           ? MakeNode(InnerJoin{conditions}, inputs)
                           : MakeNode(SidedJoin{duckdb::JoinType::LEFT, conditions}, inputs);
  MeasureMaker totals(context, maker);
  for (const auto& [aggregate, merge] : measures) {
    const Expr part = Ref(aggregate.column);
    if (merge != Accumulation::kAdd) {
      values.push_back(
          {aggregate.column,
           totals.Add(CallAggregate(context, merge == Accumulation::kLeast ? "min" : "max", {part}), merge)});
      continue;
    }
    const auto number = [&](int64_t value) {
      return Cast(context, Constant(duckdb::Value::BIGINT(value)), part->return_type);
    };
    const bool counts_rows = aggregate.column.id == measures.front().aggregate.column.id;
    const Expr sum = totals.Add(CallAggregate(context, "sum", {counts_rows ? Coalesce(part, number(1)) : part}), merge);
    values.push_back({aggregate.column, Coalesce(Cast(context, sum, part->return_type), number(0))});
  }
  return GroupsOf(context, maker, std::move(joined), keys, totals.Finish());
}

}  // namespace

Grouped GroupBy(duckdb::ClientContext& context, ColumnMaker& maker, PlanNodePtr input, const std::vector<Expr>& keys,
                const std::vector<Expr>& aggregates) {
  MeasureMaker maker_of_measures(context, maker);
  std::vector<Expr> values;
  values.reserve(aggregates.size());
  for (const Expr& aggregate : aggregates) values.push_back(maker_of_measures.ValueOf(aggregate));
  const std::vector<Measure> measures = maker_of_measures.Finish();
  std::vector<Named> of_measures;
  const auto facts = aggregates.empty() ? std::nullopt : FactsToGroupFirst(*input, keys, measures);
  Grouped grouped = facts ? GroupsOverGroupedFacts(context, maker, *input, *facts, keys, measures, of_measures)
                          : GroupsOf(context, maker, std::move(input), keys, measures);
  Extend extend;
  for (const Expr& own : values) {
    const Expr value = Substituted(own, of_measures);
    const auto same = PlainColumn(value);
    grouped.columns.push_back(same ? *same : extend.added.emplace_back(maker.New(value->return_type), value).column);
  }
  if (!extend.added.empty()) grouped.node = MakeNode(std::move(extend), {grouped.node});
  return grouped;
}

bool DependsOnOrder(const Expr& call) {
  const auto goes_by_order = [](const duckdb::AggregateFunction& function) {
    constexpr std::array kNames = {"any_value", "arbitrary", "array_agg", "first",     "group_concat",
                                   "last",      "list",      "listagg",   "string_agg"};
    return std::ranges::count(kNames, function.name) > 0;
  };
  if (call->IsAggregate()) {
    const auto& aggregate = call->Cast<duckdb::BoundAggregateExpression>();
    return !aggregate.order_bys && goes_by_order(aggregate.function);
  }
  using enum duckdb::WindowBoundary;
  const auto& window = call->Cast<duckdb::BoundWindowExpression>();
  const bool sees_all =
      window.start == UNBOUNDED_PRECEDING && (window.end == CURRENT_ROW_RANGE || window.end == UNBOUNDED_FOLLOWING);
  return window.orders.empty() && (!window.aggregate || !sees_all || goes_by_order(*window.aggregate));
}

}  // namespace moulin::dynamic
