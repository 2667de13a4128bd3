#include "dynamic/run/lookup.h"

#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <ranges>

namespace moulin::dynamic {
namespace {

/// Finding rows by their values pays while they are few, or a small part of all.
bool AreMany(double rows, int64_t of) {
  constexpr double kFew = 100'000;
  constexpr double kSmallPart = 1.0 / 8;
  return rows > kFew && rows > kSmallPart * static_cast<double>(of);
}

bool IsNullConstant(const Expr& expression) {
  return expression->GetExpressionClass() == duckdb::ExpressionClass::BOUND_CONSTANT &&
         expression->Cast<duckdb::BoundConstantExpression>().value.IsNull();
}

ColumnSet ColumnsAmong(const PlanNode& join, const Lookup::Inputs& inputs) {
  ColumnSet columns;
  for (const size_t input : inputs)
    columns.insert(join.inputs[input]->available.begin(), join.inputs[input]->available.end());
  return columns;
}

/// Those that have yet to be tested once these inputs have been joined.
std::vector<Expr> ConditionsBeyond(const PlanNode& join, const Lookup::Inputs& inputs) {
  std::vector<Expr> conditions = join.As<InnerJoin>()->conditions;
  if (inputs.size() < 2) return conditions;
  const ColumnSet joined = ColumnsAmong(join, inputs);
  std::erase_if(conditions,
                [&](const Expr& condition) { return std::ranges::includes(joined, IdsOf(ColumnsIn(condition))); });
  return conditions;
}

/// Those of `columns` that the join gives, or that one of these conditions reads.
Columns StillNeeded(const Columns& columns, const PlanNode& join, const std::vector<Expr>& conditions) {
  ColumnSet needed = IdsOf(WithSign(join.columns));
  for (const Expr& condition : conditions) needed.merge(IdsOf(ColumnsIn(condition)));
  Columns left;
  std::ranges::copy_if(columns, std::back_inserter(left), [&](const Column& one) { return needed.contains(one.id); });
  return left;
}

}  // namespace

bool IsCheapToRead(const PlanNode& node) {
  const bool is_step = node.As<Extend>() != nullptr || node.As<Filter>() != nullptr;
  return is_step ? node.inputs[0]->readers == 1 && IsCheapToRead(*node.inputs[0])
                 : node.inputs.empty() || node.KeepsRows();
}

LazyRows Lookup::Find(const PlanNode& node, const Wanted& wanted) {
  if (wanted.IsNothing()) return {node.columns};
  const auto is_beyond_reach = [&](const Wanted::Key& key) {
    return IsNullConstant(key.key) && !wanted.WantsNull(key);
  };
  if (std::ranges::any_of(wanted.keys, is_beyond_reach)) return {node.columns};
  const Wanted own = wanted.Among(node.available);
  if (!whole_.contains(&node)) {
    const bool is_held = node.As<Values>() != nullptr || (own.keys.empty() && node.readers > 1 && !IsCheapToRead(node));
    if (!is_held) return algebra_.Select(Compute(node, own), node.columns);
    whole_[&node] = algebra_.Hold(algebra_.Select(Compute(node, {}), node.columns));
  }
  return algebra_.Select(algebra_.From(whole_.at(&node)), node.columns);
}

Held Lookup::FindExactly(const PlanNode& node, const Wanted& wanted) {
  return algebra_.Hold(Exactly(algebra_, Find(node, wanted), wanted));
}

LazyRows Lookup::Compute(const PlanNode& node, const Wanted& wanted) {
  if (const auto* scan = node.As<Scan>()) {
    return ReadTable(algebra_, lake_, table::CurrentView(sources_.at(scan->table->record.id)), scan->fields, wanted);
  }
  if (const auto* values = node.As<Values>()) {
    const auto bindings = (*values->plan)->GetColumnBindings();
    return {values->columns, std::move(*values->plan), bindings};
  }
  if (node.KeepsRows()) return stores_.at(&node).Read(node.columns, wanted);
  if (node.As<UnionAll>() != nullptr) return OfUnion(node, wanted);
  if (node.As<InnerJoin>() != nullptr) return OfInnerJoin(node, wanted);
  if (node.As<SidedJoin>() != nullptr) return OfSidedJoin(node, wanted);
  const PlanNode& input = *node.inputs[0];
  if (const auto* top = node.As<Top>()) return algebra_.Limited(Find(input), *top);
  if (const auto* window = node.As<Window>()) {
    return algebra_.Windowed(Exactly(algebra_, Find(input, wanted), wanted), *window);
  }
  const auto* extend = node.As<Extend>();
  return Step(node, Find(input, extend != nullptr ? wanted.Through(extend->added) : wanted));
}

LazyRows Lookup::Step(const PlanNode& node, LazyRows input, size_t of_input) {
  std::vector<Named> added;
  if (const auto* filter = node.As<Filter>()) input = algebra_.Where(std::move(input), filter->conditions);
  if (const auto* unnest = node.As<Unnest>()) input = algebra_.Unnested(std::move(input), *unnest);
  if (const auto* extend = node.As<Extend>()) added = extend->added;
  if (const auto* all = node.As<UnionAll>()) added = all->by_input[of_input];
  return algebra_.Extended(std::move(input), added, node.columns);
}

LazyRows Lookup::OfUnion(const PlanNode& node, const Wanted& wanted) {
  std::vector<LazyRows> parts;
  parts.reserve(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    parts.push_back(Step(node, Find(*node.inputs[i], wanted.Through(node.As<UnionAll>()->by_input[i])), i));
  }
  return algebra_.Both(std::move(parts));
}

LazyRows Lookup::OfInnerJoin(const PlanNode& node, const Wanted& wanted) {
  const auto own_share = [&](size_t input) { return wanted.Among(node.inputs[input]->available); };
  // The keys of the largest input are the likeliest to leave few rows.
  std::optional<size_t> first;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (own_share(i).keys.empty()) continue;
    if (!first || EstimateRows(*node.inputs[i]) > EstimateRows(*node.inputs[*first])) first = i;
  }
  if (first) {
    return JoinOutward(node, FindExactly(*node.inputs[*first], own_share(*first)), {*first}, AllInputsOf(node),
                       [&](size_t input, const Wanted& partners) {
                         return Exactly(algebra_, Find(*node.inputs[input], partners), own_share(input));
                       });
  }
  LazyRows all = Find(*node.inputs[0]);
  for (size_t i = 1; i < node.inputs.size(); ++i) all = algebra_.Cross(std::move(all), Find(*node.inputs[i]));
  return algebra_.Where(std::move(all), node.As<InnerJoin>()->conditions);
}

Lookup::Inputs Lookup::AllInputsOf(const PlanNode& join) {
  const auto places = std::views::iota(size_t{0}, join.inputs.size());
  return {places.begin(), places.end()};
}

LazyRows Lookup::JoinOutward(const PlanNode& join, const Held& start, const Inputs& done, const Inputs& wanted,
                             const FindInput& find) {
  ColumnSet joined = ColumnsAmong(join, done);
  std::vector<Expr> conditions = ConditionsBeyond(join, done);
  std::vector<size_t> open;
  std::ranges::set_difference(wanted, done, std::back_inserter(open));
  // Absent once the rows have grown so many that the rest is left to one plan of DuckDB's.
  std::optional<Held> known = start;
  LazyRows rows = algebra_.From(start);
  const auto equalities_with = [&](size_t input) {
    return EqualitiesOf(conditions, joined, join.inputs[input]->available);
  };
  while (!open.empty() && rows.plan) {
    const size_t next = *std::ranges::min_element(open, {}, [&](size_t input) {
      const PlanNode& node = *join.inputs[input];
      // An input with a filter leaves fewer rows for the others.
      return std::tuple(EstimatePartners(join, input, equalities_with(input)), node.As<Filter>() == nullptr,
                        EstimateRows(node));
    });
    std::erase(open, next);
    const std::vector<Equality> equalities = equalities_with(next);
    const double expected = known ? static_cast<double>(known->Count()) * EstimatePartners(join, next, equalities) : 0;
    LazyRows other = find(next, known ? PartnersOf(algebra_, *known, equalities) : Wanted());

    std::vector<Named> product;
    if (const auto sign = std::ranges::find(other.columns, Sign().id, &Column::id); sign != other.columns.end()) {
      *sign = algebra_.NewColumn(Sign().type);
      product.push_back({Sign(), Call(algebra_.DuckDb(), "*", {Ref(Sign()), Ref(*sign)})});
    }
    joined.insert(join.inputs[next]->available.begin(), join.inputs[next]->available.end());
    const auto ready = std::ranges::stable_partition(conditions, [&](const Expr& condition) {
      return !ColumnsIn(condition).empty() && !ReadsOnly(condition, joined);
    });
    rows = algebra_.Where(algebra_.Cross(std::move(other), std::move(rows)), {ready.begin(), ready.end()});
    conditions.erase(ready.begin(), ready.end());
    const Columns needed = StillNeeded(rows.columns, join, conditions);
    rows = algebra_.Extended(std::move(rows), product, needed);
    if (!known || open.empty() || AreMany(expected, EstimateRows(join))) {
      known.reset();
    } else {
      rows = algebra_.From(known.emplace(algebra_.Hold(std::move(rows))));
    }
  }
  Columns columns = Has(start.columns, Sign().id) ? Columns{Sign()} : Columns();
  for (const size_t input : wanted) std::ranges::copy(join.inputs[input]->columns, std::back_inserter(columns));
  return algebra_.Select(std::move(rows), StillNeeded(columns, join, ConditionsBeyond(join, wanted)));
}

Wanted Lookup::PartnersAcross(const PlanNode& join, size_t input, const Held& rows) {
  const SidedJoin& sided = *join.As<SidedJoin>();
  std::vector<Equality> equalities =
      EqualitiesOf(sided.conditions, join.inputs[input]->available, join.inputs[1 - input]->available);
  // IN is NULL where one side is, so there a NULL meets every row.
  const auto is_of_in = [&](const Equality& equality) { return sided.mark && !equality.null_matches; };
  const auto compares = [](const Expr& condition) {
    return condition->GetExpressionType() != duckdb::ExpressionType::COMPARE_NOT_DISTINCT_FROM;
  };
  if (std::ranges::count_if(sided.conditions, compares) > 1) std::erase_if(equalities, is_of_in);
  Wanted wanted = PartnersOf(algebra_, rows, equalities);
  const auto key = wanted.keys.begin() + (std::ranges::find_if(equalities, is_of_in) - equalities.begin());
  if (key == wanted.keys.end()) return wanted;
  if (wanted.values.HasNull(key->value)) {
    wanted.keys.erase(key);
    return wanted;
  }
  key->null_matches = true;
  LazyRows nulls = algebra_.Extended(algebra_.From(wanted.values),
                                     {{key->value, Constant(duckdb::Value(key->value.type))}}, wanted.values.columns);
  wanted.values = algebra_.Hold(algebra_.Both(algebra_.From(wanted.values), std::move(nulls)));
  return wanted;
}

LazyRows Lookup::OfSidedJoin(const PlanNode& node, const Wanted& wanted) {
  const SidedJoin& join = *node.As<SidedJoin>();
  const PlanNode& left = *node.inputs[0];
  const PlanNode& right = *node.inputs[1];
  Wanted of_left = wanted.Among(left.available);
  if (of_left.keys.empty()) {
    // A row with a value in a column of the right has a partner there.
    Wanted of_right = wanted.Among(right.available);
    std::erase_if(of_right.keys,
                  [&](const Wanted::Key& key) { return !PlainColumn(key.key) || wanted.WantsNull(key); });
    if (!of_right.keys.empty()) of_left = PartnersAcross(node, 1, FindExactly(right, of_right));
  }
  if (of_left.keys.empty()) return algebra_.Joined(Find(left), Find(right), join);
  const Held rows = FindExactly(left, of_left);
  if (rows.Count() == 0) return {node.columns};
  return algebra_.Joined(algebra_.From(rows), Find(right, PartnersAcross(node, 0, rows)), join);
}

int64_t Lookup::EstimateRows(const PlanNode& node) {
  if (const auto known = estimates_.find(&node); known != estimates_.end()) return known->second;
  int64_t rows = 1;
  if (const auto* scan = node.As<Scan>()) {
    rows = table::EstimateRows(lake_, table::CurrentView(sources_.at(scan->table->record.id)));
  } else if (node.KeepsRows()) {
    rows = whole_.contains(&node) ? whole_.at(&node).Count() : stores_.at(&node).EstimateRows();
  } else if (node.As<SidedJoin>() != nullptr) {
    rows = EstimateRows(*node.inputs[0]);
  } else {
    for (const PlanNodePtr& input : node.inputs) rows = std::max(rows, EstimateRows(*input));
  }
  return estimates_[&node] = std::max<int64_t>(rows, 1);
}

// A column is taken to have as many values as the smallest input that it is equated with has rows.
double Lookup::EstimatePartners(const PlanNode& join, size_t input, const std::vector<Equality>& equalities) {
  const PlanNode& node = *join.inputs[input];
  const auto rows = static_cast<double>(EstimateRows(node));
  double values = 1;
  std::vector<Expr> counted;
  for (const Equality& equality : equalities) {
    const auto is_same = [&](const Expr& other) { return other->Equals(*equality.to); };
    if (std::ranges::any_of(counted, is_same)) continue;
    counted.push_back(equality.to);
    double fewest = rows;
    for (const PlanNodePtr& other : join.inputs) {
      const auto links = EqualitiesOf(join.As<InnerJoin>()->conditions, other->available, node.available);
      if (std::ranges::any_of(links, is_same, &Equality::to))
        fewest = std::min(fewest, static_cast<double>(EstimateRows(*other)));
    }
    values *= fewest;
  }
  return std::max(rows / values, 1.0);
}

}  // namespace moulin::dynamic
