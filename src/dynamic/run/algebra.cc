#include "dynamic/run/algebra.h"

#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/operator/list.hpp>

#include "columnar/vectors.h"
#include "common/error.h"
#include "dynamic/plan/stacking.h"

namespace moulin::dynamic {
namespace {

using duckdb::JoinType;
using duckdb::LogicalType;
using duckdb::make_uniq;

OwnedExpr Over(const LazyRows& rows, const Expr& expression) {
  return Rewritten(*expression, [&](const duckdb::ColumnBinding& named, const LogicalType& type) {
    const auto found = std::ranges::find(rows.columns, named.column_index, &Column::id);
    if (found == rows.columns.end()) throw BugError("a step of a refresh lacks its column {}", named.column_index);
    return make_uniq<duckdb::BoundColumnRefExpression>(type, rows.bindings[found - rows.columns.begin()]);
  });
}

duckdb::vector<OwnedExpr> Over(const LazyRows& rows, const std::vector<Named>& named) {
  duckdb::vector<OwnedExpr> expressions;
  for (const Named& one : named) expressions.push_back(Over(rows, one.value));
  return expressions;
}

void AddBindings(LazyRows& rows, const Columns& columns, duckdb::idx_t index) {
  rows.columns.insert(rows.columns.end(), columns.begin(), columns.end());
  for (size_t i = 0; i < columns.size(); ++i) rows.bindings.emplace_back(index, i);
}

/// The columns of both, with no plan.
LazyRows SideBySide(const LazyRows& left, const LazyRows& right) {
  LazyRows both{left.columns, nullptr, left.bindings, left.held};
  both.columns.insert(both.columns.end(), right.columns.begin(), right.columns.end());
  both.bindings.insert(both.bindings.end(), right.bindings.begin(), right.bindings.end());
  both.held.insert(both.held.end(), right.held.begin(), right.held.end());
  return both;
}

/// DuckDB has no rows without columns, so these have one that nothing names.
duckdb::vector<LogicalType> TypesOf(const Columns& columns) {
  duckdb::vector<LogicalType> types;
  for (const Column& column : columns) types.push_back(column.type);
  if (types.empty()) types.emplace_back(LogicalType::BOOLEAN);
  return types;
}

/// Whether its state may hold values of any size or number, as that of list, median or the max of a text does.
bool HoldsValues(const Named& measure) {
  const auto holds = [&](const duckdb::AggregateFunction& function, bool is_ordered) {
    return is_ordered || function.HasStateDestructorCallback() ||
           !duckdb::TypeIsConstantSize(measure.value->return_type.InternalType());
  };
  if (const auto* window = dynamic_cast<const duckdb::BoundWindowExpression*>(measure.value.get()))
    return window->aggregate && holds(*window->aggregate, !window->arg_orders.empty());
  const auto& call = measure.value->Cast<duckdb::BoundAggregateExpression>();
  return holds(call.function, call.order_bys != nullptr);
}

class HeldScan final : public duckdb::LogicalColumnDataGet {
 public:
  using LogicalColumnDataGet::LogicalColumnDataGet;
  /// Otherwise the optimizer writes out each value, to look for equal parts of the plan.
  bool SupportSerialization() const override { return false; }
};

}  // namespace

Columns WithSign(Columns columns) {
  columns.push_back(Sign());
  return columns;
}

LazyRows Algebra::From(const Held& rows) {
  if (rows.Count() == 0) return {rows.columns};
  const duckdb::idx_t index = NewIndex();
  LazyRows scan{.plan = make_uniq<HeldScan>(index, rows.data->Types(), *rows.data), .held = {rows.data}};
  scan.plan->SetEstimatedCardinality(rows.Count());
  AddBindings(scan, rows.columns, index);
  return scan;
}

LazyRows Algebra::Scan(QuerySession::Scanned rows, const std::vector<std::pair<Column, iceberg::Field>>& columns) {
  const duckdb::idx_t index = NewIndex();
  const columnar::Fields fields = rows.columns;
  auto get = session_.ScanOf(index, std::move(rows));
  LazyRows scan;
  for (const auto& [column, field] : columns) {
    scan.columns.push_back(column);
    scan.bindings.emplace_back(index, get->GetColumnIds().size());
    get->AddColumnId(columnar::IndexOf(fields, field.id));
  }
  if (columns.empty()) get->AddColumnId(get->GetAnyColumn());
  scan.plan = std::move(get);
  return scan;
}

LazyRows Algebra::Under(duckdb::unique_ptr<duckdb::LogicalOperator> op, LazyRows input, const Columns& added,
                        duckdb::idx_t index) {
  op->AddChild(std::move(input.plan));
  input.plan = std::move(op);
  AddBindings(input, added, index);
  return input;
}

LazyRows Algebra::Planned(LazyRows rows) {
  if (rows.plan) return rows;
  const duckdb::idx_t index = NewIndex();
  const auto types = TypesOf(rows.columns);
  LazyRows none{.plan = make_uniq<duckdb::LogicalEmptyResult>(
                    types, duckdb::LogicalOperator::GenerateColumnBindings(index, types.size()))};
  AddBindings(none, rows.columns, index);
  return none;
}

LazyRows Algebra::Select(LazyRows input, const std::vector<Named>& columns) {
  if (!input.plan) return {ColumnsOf(columns)};
  const duckdb::idx_t index = NewIndex();
  duckdb::vector<OwnedExpr> values = Over(input, columns);
  if (values.empty()) values.push_back(AllOf({})->Copy());
  input.columns.clear();
  input.bindings.clear();
  return Under(make_uniq<duckdb::LogicalProjection>(index, std::move(values)), std::move(input), ColumnsOf(columns),
               index);
}

LazyRows Algebra::Extended(LazyRows input, const std::vector<Named>& added, Columns wanted) {
  if (Has(input.columns, Sign().id) && !Has(wanted, Sign().id)) wanted.push_back(Sign());
  std::vector<Named> columns = AsTheyAre(wanted);
  for (Named& column : columns) column.value = Substituted(column.value, added);
  return Select(std::move(input), columns);
}

LazyRows Algebra::Signed(LazyRows input, int64_t sign) {
  const Expr factor = Constant(duckdb::Value::BIGINT(sign));
  const bool has_sign = Has(input.columns, Sign().id);
  const Columns columns = has_sign ? input.columns : WithSign(input.columns);
  return Extended(std::move(input), {{Sign(), has_sign ? Call(DuckDb(), "*", {Ref(Sign()), factor}) : factor}},
                  columns);
}

LazyRows Algebra::Where(LazyRows input, const std::vector<Expr>& conditions) {
  if (!input.plan || conditions.empty()) return input;
  auto filter = make_uniq<duckdb::LogicalFilter>(Over(input, AllOf(conditions)));
  return Under(std::move(filter), std::move(input));
}

LazyRows Algebra::Unnested(LazyRows input, const Unnest& unnest) {
  const Columns added = ColumnsOf(unnest.added);
  if (!input.plan) return {SideBySide(input, {added}).columns};
  const duckdb::idx_t index = NewIndex();
  if (!unnest.function) {
    auto op = make_uniq<duckdb::LogicalUnnest>(index);
    op->expressions = Over(input, unnest.added);
    return Under(std::move(op), std::move(input), added, index);
  }
  std::vector<Named> given;
  given.reserve(unnest.arguments.size());
  for (const Expr& argument : unnest.arguments) given.push_back({NewColumn(argument->return_type), argument});
  auto get = CopyOfFunction(DuckDb(), *unnest.function, index);
  for (const Column& column : input.columns) {
    get->projected_input.push_back(given.size());
    given.push_back({column, Ref(column)});
  }
  return Under(std::move(get), Select(std::move(input), given), added, index);
}

LazyRows Algebra::InPieces(LazyRows input, const std::vector<Expr>& keys, int64_t states,
                           const std::function<LazyRows(LazyRows)>& compute) {
  constexpr int64_t kBytesOfAState = 256;
  if (keys.empty() || (states == 0 && !piecing_.is_for_all)) return compute(Planned(std::move(input)));
  const Columns given = input.columns;
  std::vector<Named> columns = AsTheyAre(given);
  Columns key_columns;
  for (const Expr& key : keys) {
    const std::optional<Column> plain = PlainColumn(key);
    key_columns.push_back(plain ? *plain : columns.emplace_back(NewColumn(key->return_type), key).column);
  }
  const auto fit = [&](const Held& rows) {
    return std::cmp_less_equal(rows.Count(), columnar::kBatchRows) ||
           (2 * rows.Bytes()) + (std::max<int64_t>(states, 1) * rows.Count() * kBytesOfAState) <= piecing_.bytes;
  };
  const auto computed = [&](const Held& rows) { return compute(Planned(Select(From(rows), given))); };
  Held rows = Hold(Select(std::move(input), columns));
  if (fit(rows)) return computed(rows);
  Held all;
  ForEachPiece(DuckDb(), std::move(rows), key_columns, fit, [&](const Held& piece) {
    LazyRows some = computed(piece);
    if (!all.data) all = NewHeld(some.columns);
    Run(std::move(some), [&](duckdb::DataChunk& batch) { all.data->Append(batch); });
  });
  return From(all);
}

LazyRows Algebra::Windowed(LazyRows input, const Window& window) {
  if (!input.plan || window.added.empty()) {
    if (!input.plan) input.columns = SideBySide(input, {ColumnsOf(window.added)}).columns;
    return input;
  }
  const int64_t states = std::ranges::count_if(window.added, HoldsValues);
  return InPieces(std::move(input), window.keys, states, [&](LazyRows rows) {
    const duckdb::idx_t index = NewIndex();
    auto op = make_uniq<duckdb::LogicalWindow>(index);
    op->expressions = Over(rows, window.added);
    return Under(std::move(op), std::move(rows), ColumnsOf(window.added), index);
  });
}

LazyRows Algebra::Sorted(LazyRows input, const std::vector<Top::Order>& orders) {
  if (!input.plan || orders.empty()) return input;
  duckdb::vector<duckdb::BoundOrderByNode> keys;
  for (const Top::Order& order : orders) keys.emplace_back(order.direction, order.nulls, Over(input, order.key));
  return Under(make_uniq<duckdb::LogicalOrder>(std::move(keys)), std::move(input));
}

LazyRows Algebra::Limited(LazyRows input, const Top& top) {
  if (!input.plan) return input;
  using duckdb::BoundLimitNode;
  return Under(
      make_uniq<duckdb::LogicalLimit>(BoundLimitNode::ConstantValue(top.limit),
                                      top.offset > 0 ? BoundLimitNode::ConstantValue(top.offset) : BoundLimitNode()),
      Sorted(std::move(input), top.orders));
}

LazyRows Algebra::Aggregated(LazyRows input, const std::vector<Named>& keys, const std::vector<Named>& aggregates) {
  if (!input.plan && !keys.empty()) return {SideBySide({ColumnsOf(keys)}, {ColumnsOf(aggregates)}).columns};
  std::vector<Expr> values;
  std::ranges::transform(keys, std::back_inserter(values), &Named::value);
  return InPieces(std::move(input), values, std::ranges::count_if(aggregates, HoldsValues), [&](LazyRows rows) {
    const duckdb::idx_t key_index = NewIndex();
    const duckdb::idx_t index = NewIndex();
    auto op = make_uniq<duckdb::LogicalAggregate>(key_index, index, Over(rows, aggregates));
    op->groupings_index = NewIndex();
    op->groups = Over(rows, keys);
    rows.columns.clear();
    rows.bindings.clear();
    AddBindings(rows, ColumnsOf(keys), key_index);
    return Under(std::move(op), std::move(rows), ColumnsOf(aggregates), index);
  });
}

LazyRows Algebra::Cross(LazyRows left, LazyRows right) {
  LazyRows both = SideBySide(left, right);
  if (left.plan && right.plan)
    both.plan = make_uniq<duckdb::LogicalCrossProduct>(std::move(left.plan), std::move(right.plan));
  return both;
}

LazyRows Algebra::Joined(LazyRows left, LazyRows right, const SidedJoin& join) {
  const bool gives_none = !left.plan || (!right.plan && join.type == JoinType::SEMI);
  right = Planned(std::move(right));
  left = Planned(std::move(left));
  LazyRows both = SideBySide(left, right);
  const duckdb::idx_t mark_index = NewIndex();
  if (join.type == JoinType::MARK || join.type == JoinType::SINGLE) {
    auto op = make_uniq<duckdb::LogicalComparisonJoin>(join.type);
    for (const Expr& condition : join.conditions) {
      const OwnedExpr bound = Over(both, condition);
      auto& comparison = bound->Cast<duckdb::BoundComparisonExpression>();
      duckdb::JoinCondition& added = op->conditions.emplace_back();
      added.left = std::move(comparison.left);
      added.right = std::move(comparison.right);
      added.comparison = comparison.GetExpressionType();
    }
    op->mark_index = mark_index;
    op->mark_types = join.correlated_types;
    op->convert_mark_to_semi = false;
    op->AddChild(std::move(left.plan));
    op->AddChild(std::move(right.plan));
    both.plan = std::move(op);
  } else {
    both.plan = duckdb::LogicalComparisonJoin::CreateJoin(DuckDb(), join.type, duckdb::JoinRefType::REGULAR,
                                                          std::move(left.plan), std::move(right.plan),
                                                          Over(both, AllOf(join.conditions)));
  }
  if (join.type != JoinType::LEFT && join.type != JoinType::SINGLE) {
    both.columns = left.columns;
    both.bindings = left.bindings;
  }
  if (join.mark) AddBindings(both, {*join.mark}, mark_index);
  if (gives_none) both.plan = nullptr;
  return both;
}

LazyRows Algebra::Both(std::vector<LazyRows> inputs) {
  const Columns columns = inputs.front().columns;
  std::erase_if(inputs, [](const LazyRows& input) { return !input.plan; });
  if (inputs.size() < 2) return inputs.empty() ? LazyRows{columns} : Select(std::move(inputs.front()), columns);
  LazyRows all;
  duckdb::vector<duckdb::unique_ptr<duckdb::LogicalOperator>> plans;
  for (LazyRows& input : inputs) {
    all.held.insert(all.held.end(), input.held.begin(), input.held.end());
    plans.push_back(Select(std::move(input), columns).plan);
  }
  const duckdb::idx_t index = NewIndex();
  all.plan = make_uniq<duckdb::LogicalSetOperation>(index, TypesOf(columns).size(), std::move(plans),
                                                    duckdb::LogicalOperatorType::LOGICAL_UNION, true);
  AddBindings(all, columns, index);
  return all;
}

LazyRows Algebra::Both(LazyRows first, LazyRows second) {
  std::vector<LazyRows> inputs;
  inputs.push_back(std::move(first));
  inputs.push_back(std::move(second));
  return Both(std::move(inputs));
}

void Algebra::Run(LazyRows rows, const columnar::RowSink& sink) {
  if (!rows.plan) return;
  const Columns columns = rows.columns;
  LazyRows last = Select(std::move(rows), columns);
  last.plan->ResolveOperatorTypes();
  session_.Run(std::move(last.plan), sink);
}

Held Algebra::NewHeld(Columns columns) {
  const auto data = std::make_shared<duckdb::ColumnDataCollection>(DuckDb(), TypesOf(columns));
  return {std::move(columns), data};
}

Held Algebra::Hold(LazyRows rows) {
  if (!rows.plan) return {rows.columns};
  Held held = NewHeld(rows.columns);
  Run(std::move(rows), [&](duckdb::DataChunk& batch) { held.data->Append(batch); });
  return held;
}

Held Algebra::Net(LazyRows rows) {
  Columns columns = rows.columns;
  std::erase_if(columns, [](const Column& column) { return column.id == Sign().id; });
  if (!rows.plan) return {WithSign(columns)};
  const Expr sum = CallAggregate(DuckDb(), "sum", {Ref(Sign())});
  const Column total = NewColumn(sum->return_type);
  std::vector<Named> keys = AsTheyAre(columns);
  for (const Column& column : columns) {
    if (!HasLookalikes(column.type)) continue;
    const Expr telling = column.type.IsFloating() ? Call(DuckDb(), "signbit", {Ref(column)})
                                                  : Cast(DuckDb(), Ref(column), LogicalType::VARCHAR);
    keys.push_back({NewColumn(telling->return_type), telling});
  }
  LazyRows totals =
      Where(Aggregated(std::move(rows), keys, {{total, sum}}),
            {Compare(duckdb::ExpressionType::COMPARE_NOTEQUAL, Ref(total), Constant(duckdb::Value::HUGEINT(0)))});
  Held held = NewHeld(WithSign(columns));
  Run(Extended(std::move(totals), {{Sign(), Cast(DuckDb(), Ref(total), Sign().type)}}, held.columns),
      [&](duckdb::DataChunk& batch) {
        duckdb::Vector own_signs(Sign().type);
        duckdb::VectorOperations::Copy(batch.data.back(), own_signs, batch.size(), 0, 0);
        batch.data.back().Reference(own_signs);
        auto* signs = columnar::FlatData<int64_t>(own_signs);
        duckdb::SelectionVector again(columnar::kBatchRows);
        size_t count = 0;
        const auto add_again = [&] {
          duckdb::DataChunk copies;
          copies.InitializeEmpty(batch.GetTypes());
          copies.Slice(batch, again, std::exchange(count, 0));
          held.data->Append(copies);
        };
        // A row that came or went several times is held that often.
        for (size_t row = 0; row < batch.size(); ++row) {
          for (int64_t times = std::abs(std::exchange(signs[row], signs[row] > 0 ? 1 : -1)); times > 1; --times) {
            again.set_index(count++, row);
            if (count == columnar::kBatchRows) add_again();
          }
        }
        if (count > 0) add_again();
        held.data->Append(batch);
      });
  return held;
}

}  // namespace moulin::dynamic
