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
    Add(CallAggregate(context, "count_star", {}), Merge::kAdd);
  }

  /// The aggregate's value, from the measures.
  Expr ValueOf(const Expr& whole) {
    const auto& aggregate = whole->Cast<duckdb::BoundAggregateExpression>();
    const std::string& name = aggregate.function.name;
    if (aggregate.IsDistinct() || aggregate.order_bys || aggregate.children.size() > 1)
      return Add(whole, Merge::kRecompute);
    if (name == "count" || name == "count_star") return Add(whole, Merge::kAdd);
    if (name == "min" || name == "max") return Add(whole, name == "min" ? Merge::kLeast : Merge::kGreatest);
    const bool is_sum = name == "sum" || name == "count_if" || name == "countif";
    if ((!is_sum && name != "avg" && name != "mean") || !IsExactNumber(aggregate.children[0]->return_type)) {
      return Add(whole, Merge::kRecompute);
    }
    const Expr argument(whole, aggregate.children[0].get());
    const Expr filter = aggregate.filter ? Expr(whole, aggregate.filter.get()) : nullptr;
    const Expr sum = Add(is_sum ? whole : CallAggregate(context_, "sum", {argument}, filter), Merge::kAdd);
    const Expr count = Add(CallAggregate(context_, "count", {argument}, filter), Merge::kAdd);
    return If(IsPositive(count), is_sum ? sum : AverageOf(sum, count, argument->return_type));
  }

  std::vector<Measure> Finish() { return std::move(measures_); }

 private:
  Expr Add(const Expr& aggregate, Merge merge) {
    for (const Measure& measure : measures_) {
      if (measure.aggregate.value->Equals(*aggregate)) return Ref(measure.aggregate.column);
    }
    return Ref(measures_.emplace_back(Named{maker_.New(aggregate->return_type), aggregate}, merge).aggregate.column);
  }

  duckdb::ClientContext& context_;
  ColumnMaker& maker_;
  std::vector<Measure> measures_;
};

/// In the order of the keys, so that groups that change together tend to be stored together.
Expr Packed(duckdb::ClientContext& context, const std::vector<Named>& keys) {
  std::vector<Expr> arguments;
  for (const Named& key : keys) arguments.insert(arguments.end(), {Ref(key.column), Constant("ASC NULLS LAST")});
  return keys.empty() ? Constant(duckdb::Value::BIGINT(0)) : Call(context, "create_sort_key", arguments);
}

}  // namespace

Grouped GroupBy(duckdb::ClientContext& context, ColumnMaker& maker, NodePtr input, const std::vector<Expr>& keys,
                const std::vector<Expr>& aggregates) {
  Groups groups;
  for (const Expr& key : keys) groups.keys.push_back({maker.New(key->return_type), key});
  const Expr packed = Packed(context, groups.keys);
  groups.packed_key = {maker.New(packed->return_type), packed};

  Columns columns = ColumnsOf(groups.keys);
  MeasureMaker measures(context, maker);
  Extend values;
  for (const Expr& aggregate : aggregates) {
    const Expr value = measures.ValueOf(aggregate);
    const auto same = PlainColumn(value);
    columns.push_back(same ? *same : values.added.emplace_back(maker.New(value->return_type), value).column);
  }
  groups.measures = measures.Finish();
  return {MakeNode(std::move(values), {MakeNode(std::move(groups), {std::move(input)})}), std::move(columns)};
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
