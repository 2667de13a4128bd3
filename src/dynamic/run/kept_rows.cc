#include "dynamic/run/kept_rows.h"

namespace moulin::dynamic {
namespace {

using duckdb::ExpressionType;

std::vector<Named> AggregatesOf(const Groups& groups) {
  std::vector<Named> aggregates;
  std::ranges::transform(groups.measures, std::back_inserter(aggregates), &Measure::aggregate);
  return aggregates;
}

/// The wanted groups, from all of their rows.
Rows ComputeGroups(Algebra& algebra, Lookup& lookup, const Node& node, const Wanted& wanted) {
  const Groups& groups = *node.As<Groups>();
  Rows rows = Exactly(algebra, lookup.Find(*node.inputs[0], wanted), wanted);
  return algebra.Extended(algebra.Aggregated(std::move(rows), groups.keys, AggregatesOf(groups)), {groups.packed_key},
                          KeptColumns(node));
}

/// The groups that `keys` has the keys of.
Rows ComputeAgain(Algebra& algebra, Lookup& lookup, const Node& node, const Held& keys) {
  if (keys.Count() == 0) return {KeptColumns(node)};
  Wanted wanted{.values = keys};
  for (const Named& key : node.As<Groups>()->keys) wanted.keys.push_back({key.value, key.column, true});
  return ComputeGroups(algebra, lookup, node, wanted);
}

/// Adds `partials`, the measures of the rows that came and of those that went, to the `old` groups. A group that may
/// have lost its least or greatest value is computed again.
Rows MergeGroups(Algebra& algebra, Lookup& lookup, const Node& node, const Held& old, const Held& partials) {
  duckdb::ClientContext& context = algebra.DuckDb();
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
        CallAggregate(context, function, {Ref(parts.emplace_back(algebra.NewColumn(part->return_type), part).column)});
    return Ref(totals.emplace_back(algebra.NewColumn(call->return_type), call).column);
  };
  for (const auto& [aggregate, merge] : groups.measures) {
    const Expr value = Ref(aggregate.column);
    if (merge == Merge::kAdd) {
      const Expr sum = total_of("sum", If(came, value, Call(context, "-", {value})));
      values.push_back({aggregate.column, Cast(context, sum, aggregate.column.type)});
      continue;
    }
    const std::string function = merge == Merge::kLeast ? "min" : "max";
    const Expr stays = total_of(function, If(came, value));
    const Expr went = total_of(function, If(came, Constant(duckdb::Value(value->return_type)), value));
    values.push_back({aggregate.column, stays});
    is_in_doubt = If(Compare(merge == Merge::kLeast ? ExpressionType::COMPARE_LESSTHANOREQUALTO
                                                    : ExpressionType::COMPARE_GREATERTHANOREQUALTO,
                             went, stays),
                     AllOf({}), is_in_doubt);
  }
  const Column doubt = algebra.NewColumn(duckdb::LogicalType::BOOLEAN);
  values.push_back({doubt, is_in_doubt});
  Columns columns = KeptColumns(node);
  columns.push_back(doubt);
  Rows both = algebra.Select(algebra.Both(algebra.From(partials), algebra.Signed(algebra.From(old), 1)), parts);
  Rows rows = algebra.Extended(algebra.Aggregated(std::move(both), AsTheyAre(keys), totals), values, columns);
  // Without GROUP BY there is one row, even for no rows.
  if (!groups.keys.empty())
    rows = algebra.Where(std::move(rows), {IsPositive(Ref(groups.measures[0].aggregate.column))});
  if (!groups.Has(Merge::kLeast) && !groups.Has(Merge::kGreatest))
    return algebra.Select(std::move(rows), KeptColumns(node));

  const Held merged = algebra.Hold(std::move(rows));
  const auto where_doubt_is = [&](bool value) {
    const Expr test = Compare(ExpressionType::COMPARE_EQUAL, Ref(doubt), Constant(duckdb::Value::BOOLEAN(value)));
    return algebra.Where(algebra.From(merged), {test});
  };
  return algebra.Both(ComputeAgain(algebra, lookup, node, algebra.Hold(where_doubt_is(true))), where_doubt_is(false));
}

Rows ChangeOfGroups(Algebra& algebra, Lookup& lookup, Changes& changes, const Node& node, const Store& store) {
  const Groups& groups = *node.As<Groups>();
  const Node& input = *node.inputs[0];
  const bool recomputes = groups.Has(Merge::kRecompute);
  const bool only_adds = !recomputes && !groups.Has(Merge::kLeast) && !groups.Has(Merge::kGreatest);
  std::vector<Named> keys = groups.keys;
  keys.push_back({Sign(), Ref(Sign())});
  Rows change = algebra.Aggregated(only_adds ? changes.Of(input) : algebra.From(changes.NetOf(input)), keys,
                                   recomputes ? std::vector<Named>() : AggregatesOf(groups));
  Columns columns = change.columns;
  columns.push_back(groups.packed_key.column);
  const Held partials = algebra.Hold(algebra.Extended(std::move(change), {groups.packed_key}, columns));
  if (partials.Count() == 0) return {WithSign(KeptColumns(node))};

  const Wanted touched{{{Ref(groups.packed_key.column), groups.packed_key.column}}, partials};
  const Held old = algebra.Hold(Exactly(algebra, store.Read(KeptColumns(node), touched), touched));
  Rows now =
      recomputes ? ComputeAgain(algebra, lookup, node, partials) : MergeGroups(algebra, lookup, node, old, partials);
  return algebra.Both(algebra.Signed(algebra.From(old), -1), algebra.Signed(std::move(now), 1));
}

Rows ChangeOfPartitions(Algebra& algebra, Lookup& lookup, Changes& changes, const Node& node, const Store& store) {
  const Partitions& partitions = *node.As<Partitions>();
  Wanted touched{.values = changes.NetOf(*partitions.feed)};
  for (const Column& key : partitions.keys) touched.keys.push_back({Ref(key), key, true});
  return algebra.Both(algebra.Signed(Exactly(algebra, store.Read(node.columns, touched), touched), -1),
                      algebra.Signed(lookup.Find(*node.inputs[0], touched), 1));
}

}  // namespace

Rows AllKeptRows(Algebra& algebra, Lookup& lookup, const Node& node) {
  const auto* groups = node.As<Groups>();
  std::vector<Top::Order> orders;
  for (const Column& key : groups != nullptr ? Columns{groups->packed_key.column} : node.As<Partitions>()->keys) {
    orders.push_back({Ref(key), duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_LAST});
  }
  return algebra.Sorted(groups != nullptr ? ComputeGroups(algebra, lookup, node, {}) : lookup.Find(*node.inputs[0]),
                        orders);
}

Held ChangeOfKeptRows(Algebra& algebra, Lookup& lookup, Changes& changes, const Node& node, const Store& store) {
  return algebra.Hold(
      (node.As<Groups>() != nullptr ? ChangeOfGroups : ChangeOfPartitions)(algebra, lookup, changes, node, store));
}

}  // namespace moulin::dynamic
