#include "dynamic/run/kept_rows.h"

namespace moulin::dynamic {
namespace {

using duckdb::ExpressionType;

std::vector<Named> AggregatesOf(const Groups& groups) {
  std::vector<Named> aggregates;
  std::ranges::transform(groups.measures, std::back_inserter(aggregates), &Measure::aggregate);
  return aggregates;
}

/// What tells its groups or partitions apart, in the columns of its input.
std::vector<Expr> KeysOf(const PlanNode& node) {
  const auto* groups = node.As<Groups>();
  std::vector<Expr> keys = RefsTo(groups != nullptr ? groups->identifying : node.As<Partitions>()->keys);
  for (Expr& key : keys) key = groups != nullptr ? Substituted(key, groups->keys) : key;
  return keys;
}

Expr IsInSlice(duckdb::ClientContext& context, const std::vector<Expr>& keys, int slice, int slices) {
  const Expr place = Call(context, "%", {Call(context, "hash", keys), Constant(duckdb::Value::UBIGINT(slices))});
  return Compare(ExpressionType::COMPARE_EQUAL, place, Constant(duckdb::Value::UBIGINT(slice)));
}

}  // namespace

// DuckDB keeps each group's least or greatest text outside its limit on memory, so only so many are made at once.
int KeptRows::SlicesFor(const Groups& groups, int64_t rows) const {
  constexpr int64_t kBytesForAText = 256;
  const int64_t texts = std::ranges::count_if(groups.measures, [](const Measure& measure) {
    return (measure.merge == Accumulation::kLeast || measure.merge == Accumulation::kGreatest) &&
           !duckdb::TypeIsConstantSize(measure.aggregate.column.type.InternalType());
  });
  return groups.keys.empty() ? 1 : static_cast<int>(1 + (rows * texts * kBytesForAText / memory_));
}

LazyRows KeptRows::InSlices(int slices, const std::vector<Expr>& keys,
                            const std::function<LazyRows(const std::vector<Expr>& tests)>& compute) {
  if (slices == 1 || keys.empty()) return compute({});
  std::vector<LazyRows> parts;
  parts.reserve(slices);
  for (int slice = 0; slice < slices; ++slice)
    parts.push_back(algebra_.From(algebra_.Hold(compute({IsInSlice(algebra_.DuckDb(), keys, slice, slices)}))));
  return algebra_.Both(std::move(parts));
}

LazyRows KeptRows::Compute(const PlanNode& node, const Wanted& wanted) {
  const auto* groups = node.As<Groups>();
  const int slices = groups != nullptr ? std::max(slices_, SlicesFor(*groups, wanted.values.Count())) : slices_;
  return InSlices(slices, KeysOf(node), [&](const std::vector<Expr>& tests) {
    Wanted some = wanted;
    some.tests = tests;
    LazyRows rows = lookup_.Find(*node.inputs[0], some);
    if (groups == nullptr) return rows;
    rows = Exactly(algebra_, std::move(rows), some);
    return algebra_.Extended(algebra_.Aggregated(std::move(rows), groups->keys, AggregatesOf(*groups)),
                             {groups->packed_key}, KeptColumns(node));
  });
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
  const int slices = SlicesFor(groups, partials.Count());
  LazyRows rows = InSlices(slices, {Ref(groups.packed_key.column)}, [&](const std::vector<Expr>& tests) {
    LazyRows both = algebra_.Both(algebra_.From(partials), algebra_.Signed(algebra_.From(old), 1));
    both = algebra_.Select(algebra_.Where(std::move(both), tests), parts);
    return algebra_.Extended(algebra_.Aggregated(std::move(both), AsTheyAre(keys), totals), values, columns);
  });
  // Without GROUP BY there is one row, even for no rows.
  if (!groups.keys.empty())
    rows = algebra_.Where(std::move(rows), {IsPositive(Ref(groups.measures[0].aggregate.column))});
  if (!groups.Has(Accumulation::kLeast) && !groups.Has(Accumulation::kGreatest))
    return algebra_.Select(std::move(rows), KeptColumns(node));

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
  const bool only_adds = !recomputes && !groups.Has(Accumulation::kLeast) && !groups.Has(Accumulation::kGreatest);
  std::vector<Named> keys = groups.keys;
  keys.push_back({Sign(), Ref(Sign())});
  const int slices = only_adds || recomputes ? 1 : SlicesFor(groups, changes.NetOf(input).Count());
  LazyRows change = InSlices(slices, KeysOf(node), [&](const std::vector<Expr>& tests) {
    LazyRows rows = algebra_.Where(only_adds ? changes.Of(input) : algebra_.From(changes.NetOf(input)), tests);
    return algebra_.Aggregated(std::move(rows), keys, recomputes ? std::vector<Named>() : AggregatesOf(groups));
  });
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
