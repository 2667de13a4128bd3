#include "dynamic/run/kept_rows.h"

namespace moulin::dynamic {
namespace {

using duckdb::ExpressionType;

std::vector<Named> AggregatesOf(const Groups& groups) {
  std::vector<Named> aggregates;
  std::ranges::transform(groups.measures, std::back_inserter(aggregates), &Measure::aggregate);
  return aggregates;
}

}  // namespace

LazyRows KeptRows::Compute(const PlanNode& node, const Wanted& wanted) {
  LazyRows rows = lookup_.Find(*node.inputs[0], wanted);
  const auto* groups = node.As<Groups>();
  if (groups == nullptr) return rows;
  rows = algebra_.Aggregated(Exactly(algebra_, std::move(rows), wanted), groups->keys, AggregatesOf(*groups));
  return algebra_.Extended(std::move(rows), {groups->packed_key}, KeptColumns(node));
}

LazyRows KeptRows::ComputeAgain(const PlanNode& node, const Held& keys) {
  if (keys.Count() == 0) return {KeptColumns(node)};
  Wanted wanted{.values = keys};
  for (const Named& key : node.As<Groups>()->keys) wanted.keys.push_back({key.value, key.column, true});
  return Compute(node, wanted);
}

// Adds `partials`, the measures of the rows that came and of those that went, to the `old` groups. A group that may
// have lost its least or greatest value is computed again.
LazyRows KeptRows::MergeGroups(const PlanNode& node, const Held& old, const Held& partials) {
  duckdb::ClientContext& context = algebra_.DuckDb();
  const Groups& groups = *node.As<Groups>();
  Columns keys = ColumnsOf(groups.keys);
  keys.push_back(groups.packed_key.column);
  const Expr came = IsPositive(Ref(Sign()));
  std::vector<Named> parts = AsTheyAre(keys);
  std::vector<Named> totals;
  std::vector<Named> values;
  Expr is_in_doubt = Constant(duckdb::Value::BOOLEAN(false));
  const auto total_of = [&](const std::string& function, const Expr& part) {
    const Expr call =
        CallAggregate(context, function, {Ref(parts.emplace_back(algebra_.NewColumn(part->return_type), part).column)});
    return Ref(totals.emplace_back(algebra_.NewColumn(call->return_type), call).column);
  };
  for (const auto& [aggregate, merge] : groups.measures) {
    const Expr value = Ref(aggregate.column);
    if (merge == Accumulation::kAdd) {
      const Expr sum = total_of("sum", If(came, value, Call(context, "-", {value})));
      values.push_back({aggregate.column, Cast(context, sum, aggregate.column.type)});
      continue;
    }
    const std::string function = merge == Accumulation::kLeast ? "min" : "max";
    const Expr stays = total_of(function, If(came, value));
    const Expr went = total_of(function, If(came, Constant(duckdb::Value(value->return_type)), value));
    values.push_back({aggregate.column, stays});
    is_in_doubt = If(Compare(merge == Accumulation::kLeast ? ExpressionType::COMPARE_LESSTHANOREQUALTO
                                                           : ExpressionType::COMPARE_GREATERTHANOREQUALTO,
                             went, stays),
                     AllOf({}), is_in_doubt);
  }
  const Column doubt = algebra_.NewColumn(duckdb::LogicalType::BOOLEAN);
  values.push_back({doubt, is_in_doubt});
  Columns columns = KeptColumns(node);
  columns.push_back(doubt);
  LazyRows rows =
      algebra_.Select(algebra_.Both(algebra_.From(partials), algebra_.Signed(algebra_.From(old), 1)), parts);
  rows = algebra_.Extended(algebra_.Aggregated(std::move(rows), AsTheyAre(keys), totals), values, columns);
  // Without GROUP BY there is one row, even for no rows.
  if (!groups.keys.empty())
    rows = algebra_.Where(std::move(rows), {IsPositive(Ref(groups.measures[0].aggregate.column))});
  if (groups.OnlyAdds()) return algebra_.Select(std::move(rows), KeptColumns(node));

  const Held merged = algebra_.Hold(std::move(rows));
  const auto where_doubt_is = [&](bool value) {
    const Expr test = Compare(ExpressionType::COMPARE_EQUAL, Ref(doubt), Constant(duckdb::Value::BOOLEAN(value)));
    return algebra_.Where(algebra_.From(merged), {test});
  };
  return algebra_.Both(ComputeAgain(node, algebra_.Hold(where_doubt_is(true))), where_doubt_is(false));
}

LazyRows KeptRows::ChangeOfGroups(const PlanNode& node, Changes& changes, const Destination& store) {
  const Groups& groups = *node.As<Groups>();
  const PlanNode& input = *node.inputs[0];
  const bool recomputes = groups.Has(Accumulation::kRecompute);
  std::vector<Named> keys = groups.keys;
  keys.push_back({Sign(), Ref(Sign())});
  LazyRows change = algebra_.Aggregated(groups.OnlyAdds() ? changes.Of(input) : algebra_.From(changes.NetOf(input)),
                                        keys, recomputes ? std::vector<Named>() : AggregatesOf(groups));
  Columns columns = change.columns;
  columns.push_back(groups.packed_key.column);
  const Held partials = algebra_.Hold(algebra_.Extended(std::move(change), {groups.packed_key}, columns));
  if (partials.Count() == 0) return {WithSign(KeptColumns(node))};

  const Wanted touched{{{Ref(groups.packed_key.column), groups.packed_key.column}}, partials};
  const Held old = algebra_.Hold(Exactly(algebra_, store.Read(KeptColumns(node), touched), touched));
  LazyRows now = recomputes ? ComputeAgain(node, partials) : MergeGroups(node, old, partials);
  return algebra_.Both(algebra_.Signed(algebra_.From(old), -1), algebra_.Signed(std::move(now), 1));
}

LazyRows KeptRows::ChangeOfPartitions(const PlanNode& node, Changes& changes, const Destination& store) {
  const Partitions& partitions = *node.As<Partitions>();
  Wanted touched{.values = changes.NetOf(*partitions.feed)};
  for (const Column& key : partitions.keys) touched.keys.push_back({Ref(key), key, true});
  return algebra_.Both(algebra_.Signed(Exactly(algebra_, store.Read(node.columns, touched), touched), -1),
                       algebra_.Signed(Compute(node, touched), 1));
}

LazyRows KeptRows::All(const PlanNode& node) {
  std::vector<Top::Order> orders;
  for (const Column& key :
       node.As<Groups>() != nullptr ? Columns{node.As<Groups>()->packed_key.column} : node.As<Partitions>()->keys) {
    orders.push_back({Ref(key), duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_LAST});
  }
  return algebra_.Sorted(Compute(node, {}), orders);
}

Held KeptRows::ChangeOf(const PlanNode& node, Changes& changes, const Destination& store) {
  return algebra_.Hold(node.As<Groups>() != nullptr ? ChangeOfGroups(node, changes, store)
                                                    : ChangeOfPartitions(node, changes, store));
}

}  // namespace moulin::dynamic
