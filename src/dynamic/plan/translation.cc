#include "dynamic/plan/translation.h"

#include <duckdb/planner/column_binding_map.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/operator/list.hpp>

#include "dynamic/plan/aggregates.h"
#include "dynamic/plan/stacking.h"

namespace moulin::dynamic {
namespace {

using duckdb::ExpressionType;
using duckdb::JoinType;
using duckdb::LogicalOperator;
using Operator = duckdb::unique_ptr<LogicalOperator>;
using enum duckdb::LogicalOperatorType;

/// Each has a table of its own.
constexpr size_t kMostGroupingSets = 16;

bool GoesRowByRow(const LogicalOperator& op) {
  return op.type == LOGICAL_PROJECTION || op.type == LOGICAL_FILTER || op.type == LOGICAL_UNNEST ||
         (op.type == LOGICAL_GET && !op.children.empty());
}

/// The first operator from `op` down that looks at more than one row at a time.
const LogicalOperator& BelowRowByRow(const LogicalOperator& op) {
  const LogicalOperator* below = &op;
  while (GoesRowByRow(*below)) below = below->children[0].get();
  return *below;
}

std::optional<int64_t> ConstantOf(const duckdb::BoundLimitNode& limit, int64_t if_unset) {
  if (limit.Type() == duckdb::LimitNodeType::UNSET) return if_unset;
  return limit.Type() == duckdb::LimitNodeType::CONSTANT_VALUE ? std::optional(limit.GetConstantValue()) : std::nullopt;
}

bool HasOneRow(const PlanNode& node) {
  return node.As<Extend>() != nullptr ? HasOneRow(*node.inputs[0])
                                      : node.As<Groups>() != nullptr && node.As<Groups>()->keys.empty();
}

class Translator {
 public:
  Translator(duckdb::ClientContext& context, const BoundPlan& query, ColumnMaker& maker)
      : context_(context), query_(query), maker_(maker), stack_(context, maker) {}

  Translation Of(Operator& plan) {
    const auto bindings = plan->GetColumnBindings();
    Translation result = IsConstant(*plan) ? OfConstant(plan) : OfOperator(*plan);
    for (size_t i = 0; i < result.outputs.size(); ++i) columns_[bindings.at(i)] = result.outputs[i];
    result.outputs.clear();
    for (const duckdb::ColumnBinding& binding : bindings) result.outputs.push_back(ColumnOf(binding));
    return result;
  }

 private:
  // Each of these gives as its outputs the columns of its first bindings. The others must have theirs already.

  Translation OfOperator(LogicalOperator& op) {
    switch (op.type) {
      case LOGICAL_GET:
        return op.children.empty() ? OfTable(op.Cast<duckdb::LogicalGet>()) : OfFunction(op.Cast<duckdb::LogicalGet>());
      case LOGICAL_PROJECTION: {
        PlanNodePtr input = Of(op.children[0]).root;
        return stack_.Select(std::move(input), Converted(op.expressions));
      }
      case LOGICAL_FILTER: {
        PlanNodePtr input = Of(op.children[0]).root;
        return {stack_.Where(std::move(input), Converted(op.expressions))};
      }
      case LOGICAL_ORDER_BY:
        return Of(op.children[0]);
      case LOGICAL_LIMIT:
        return OfLimit(op.Cast<duckdb::LogicalLimit>());
      case LOGICAL_UNNEST:
        return OfUnnest(op);
      case LOGICAL_EXPRESSION_GET:
        return OfRowsOfExpressions(op.Cast<duckdb::LogicalExpressionGet>());
      case LOGICAL_AGGREGATE_AND_GROUP_BY:
        return OfAggregate(op.Cast<duckdb::LogicalAggregate>());
      case LOGICAL_DISTINCT:
        return OfDistinct(op.Cast<duckdb::LogicalDistinct>());
      case LOGICAL_WINDOW:
        return OfWindow(op);
      case LOGICAL_CROSS_PRODUCT:
        return {stack_.Inner({Of(op.children[0]).root, Of(op.children[1]).root}, {})};
      case LOGICAL_COMPARISON_JOIN:
      case LOGICAL_ANY_JOIN:
      case LOGICAL_DELIM_JOIN:
        return OfJoin(op.Cast<duckdb::LogicalJoin>());
      case LOGICAL_DELIM_GET:
        return domains_.back()();
      case LOGICAL_UNION:
      case LOGICAL_EXCEPT:
      case LOGICAL_INTERSECT:
        return OfSetOperation(op.Cast<duckdb::LogicalSetOperation>());
      case LOGICAL_MATERIALIZED_CTE: {
        const duckdb::idx_t index = op.Cast<duckdb::LogicalCTE>().table_index;
        if (IsOrdered(*op.children[0])) ordered_tables_.insert(index);
        common_tables_[index] = Of(op.children[0]);
        return Of(op.children[1]);
      }
      case LOGICAL_CTE_REF:
        return stack_.Renamed(common_tables_.at(op.Cast<duckdb::LogicalCTERef>().cte_index));
      case LOGICAL_RECURSIVE_CTE:
        throw UnfollowedConstruct("WITH RECURSIVE");
      default: {
        std::string name = duckdb::LogicalOperatorToString(op.type);
        std::ranges::replace(name, '_', ' ');
        throw UnfollowedConstruct("{}", name);
      }
    }
  }

  /// `own` has the common tables that are defined inside it.
  bool IsConstant(const LogicalOperator& op, std::set<duckdb::idx_t> own = {}) const {
    if (op.type == LOGICAL_GET && query_.tables.contains(op.Cast<duckdb::LogicalGet>().table_index)) return false;
    if (op.type == LOGICAL_CTE_REF) return own.contains(op.Cast<duckdb::LogicalCTERef>().cte_index);
    if (op.type == LOGICAL_MATERIALIZED_CTE || op.type == LOGICAL_RECURSIVE_CTE) {
      own.insert(op.Cast<duckdb::LogicalCTE>().table_index);
    }
    return op.type != LOGICAL_DELIM_GET &&
           std::ranges::all_of(op.children, [&](const Operator& child) { return IsConstant(*child, own); });
  }

  /// Whether a subquery has put the rows in an order, which a refresh would not keep.
  bool IsOrdered(const LogicalOperator& op) const {
    const LogicalOperator& below = BelowRowByRow(op);
    return below.type == LOGICAL_ORDER_BY ||
           (below.type == LOGICAL_CTE_REF && ordered_tables_.contains(below.Cast<duckdb::LogicalCTERef>().cte_index));
  }

  static void CheckOrderDoesNotMatter(bool is_ordered, bool depends_on_order) {
    if (is_ordered && depends_on_order) {
      throw UnfollowedConstruct("an aggregate or a window that takes its order from a subquery's ORDER BY");
    }
  }

  Translation OfConstant(Operator& plan) {
    plan->ResolveOperatorTypes();
    Columns columns;
    for (const duckdb::LogicalType& type : plan->types) columns.push_back(maker_.New(type));
    return {MakeNode(Values{std::make_shared<Operator>(std::move(plan)), columns}), columns};
  }

  Translation OfTable(duckdb::LogicalGet& get) {
    Scan scan{query_.tables.at(get.table_index)};
    if (get.GetColumnIds().empty()) get.AddColumnId(0);
    Columns columns;
    for (const duckdb::ColumnIndex& index : get.GetColumnIds()) {
      if (index.IsVirtualColumn()) throw UnfollowedConstruct("a column that starts with '$'");
      columns.push_back(maker_.New(get.GetColumnType(index)));
      scan.fields.emplace_back(columns.back(), scan.table->definition.columns.at(index.GetPrimaryIndex()));
    }
    return {MakeNode(std::move(scan)), columns};
  }

  Translation OfFunction(duckdb::LogicalGet& get) {
    const Translation input = Of(get.children[0]);
    Unnest unnest;
    for (size_t i = 0; i < get.input_table_types.size(); ++i) unnest.arguments.push_back(Ref(input.outputs.at(i)));
    if (get.GetColumnIds().empty()) get.AddColumnId(0);
    for (const duckdb::ColumnIndex& index : get.GetColumnIds())
      unnest.added.push_back({maker_.New(get.GetColumnType(index))});
    unnest.function = CopyOfFunction(context_, get, 0);
    const Columns columns = ColumnsOf(unnest.added);
    return {MakeNode(std::move(unnest), {input.root}), columns};
  }

  Translation OfUnnest(LogicalOperator& op) {
    Translation result = Of(op.children[0]);
    Unnest unnest;
    for (const Expr& list : Converted(op.expressions)) {
      result.outputs.push_back(unnest.added.emplace_back(maker_.New(list->return_type), list).column);
    }
    return {MakeNode(std::move(unnest), {result.root}), result.outputs};
  }

  /// VALUES that name columns of an outer query, whose rows are its input.
  Translation OfRowsOfExpressions(duckdb::LogicalExpressionGet& get) {
    const Translation input = Of(get.children[0]);
    std::vector<Translation> rows;
    for (const auto& row : get.expressions) {
      const std::vector<Expr> values = Converted(row);
      rows.push_back(stack_.Renamed(input.root, values));
    }
    return stack_.Union(rows);
  }

  Translation OfLimit(duckdb::LogicalLimit& op) {
    const auto limit = ConstantOf(op.limit_val, INT64_MAX / 2);
    const auto offset = ConstantOf(op.offset_val, 0);
    if (!limit || !offset || op.children[0]->type != LOGICAL_ORDER_BY) throw UnfollowedConstruct("LIMIT");
    auto& order = op.children[0]->Cast<duckdb::LogicalOrder>();
    const Translation input = Of(order.children[0]);
    Top top{.limit = *limit, .offset = *offset};
    for (const auto& key : order.orders) top.orders.push_back({Converted(*key.expression), key.type, key.null_order});
    return {MakeNode(std::move(top), {input.root})};
  }

  Translation OfAggregate(duckdb::LogicalAggregate& op) {
    const auto name_of = [](const auto& call) {
      return call->template Cast<duckdb::BoundAggregateExpression>().function.name;
    };
    const bool only_counts =
        op.groups.empty() && op.expressions.size() == 1 && name_of(op.expressions[0]) == "count_star";
    if (only_counts && op.children[0]->type == LOGICAL_LIMIT) {
      // This is how an EXISTS is planned.
      auto& limit = op.children[0]->Cast<duckdb::LogicalLimit>();
      if (const auto most = ConstantOf(limit.limit_val, INT64_MAX); most && ConstantOf(limit.offset_val, 0) == 0) {
        PlanNodePtr input = Of(limit.children[0]).root;
        const Grouped all = GroupBy(context_, maker_, std::move(input), {}, Converted(op.expressions));
        return stack_.Select(all.node,
                             {Call(context_, "least", {Ref(all.columns[0]), Constant(duckdb::Value::BIGINT(*most))})});
      }
    }
    const bool is_ordered = IsOrdered(*op.children[0]);
    const PlanNodePtr input = Of(op.children[0]).root;
    const std::vector<Expr> aggregates = Converted(op.expressions);
    CheckOrderDoesNotMatter(is_ordered, std::ranges::any_of(aggregates, DependsOnOrder));
    if (op.groups.empty() && HasOneRow(*input)) {
      // DuckDB binds a scalar subquery as an aggregate, which changes nothing where there is one row.
      std::vector<Expr> values;
      for (const Expr& aggregate : aggregates) {
        const auto& call = aggregate->Cast<duckdb::BoundAggregateExpression>();
        if (call.filter) break;
        if (call.function.name == "count_star") values.push_back(Constant(duckdb::Value::BIGINT(1)));
        if (call.function.name == "first") values.emplace_back(aggregate, call.children[0].get());
      }
      if (values.size() == aggregates.size()) return stack_.Select(input, values);
    }
    const std::vector<Expr> keys = Converted(op.groups);
    if (op.grouping_sets.size() < 2 && op.grouping_functions.empty()) {
      Grouped grouped = GroupBy(context_, maker_, input, keys, aggregates);
      return {std::move(grouped.node), std::move(grouped.columns)};
    }
    if (op.grouping_sets.size() > kMostGroupingSets)
      throw UnfollowedConstruct("more than {} GROUPING SETS", kMostGroupingSets);
    stack_.Share(input);
    std::vector<Translation> sets;
    for (const duckdb::GroupingSet& set : op.grouping_sets)
      sets.push_back(OfGroupingSet(op, set, input, keys, aggregates));
    return stack_.Union(sets);
  }

  Translation OfGroupingSet(const duckdb::LogicalAggregate& op, const duckdb::GroupingSet& set,
                            const PlanNodePtr& input, const std::vector<Expr>& keys,
                            const std::vector<Expr>& aggregates) {
    std::vector<Expr> some;
    for (const duckdb::idx_t key : set) some.push_back(keys[key]);
    const Grouped grouped = GroupBy(context_, maker_, input, some, aggregates);
    std::vector<Expr> values;
    values.reserve(keys.size() + aggregates.size());
    auto next = grouped.columns.begin();
    for (size_t key = 0; key < keys.size(); ++key) {
      values.push_back(set.contains(key) ? Ref(*next++) : Constant(duckdb::Value(keys[key]->return_type)));
    }
    std::transform(next, grouped.columns.end(), std::back_inserter(values), Ref);
    for (const auto& asked : op.grouping_functions) {
      int64_t bits = 0;
      for (const duckdb::idx_t key : asked) bits = (2 * bits) + (set.contains(key) ? 0 : 1);
      values.push_back(Constant(duckdb::Value::BIGINT(bits)));
    }
    return stack_.Select(grouped.node, values);
  }

  Translation OfDistinct(duckdb::LogicalDistinct& op) {
    const bool is_ordered = IsOrdered(*op.children[0]);
    const Translation input = Of(op.children[0]);
    const std::vector<Expr> keys = Converted(op.distinct_targets);
    std::vector<Expr> firsts;
    std::vector<size_t> places;
    for (const Column& column : input.outputs) {
      const Expr value = Ref(column);
      places.push_back(std::ranges::find_if(keys, [&](const Expr& key) { return key->Equals(*value); }) - keys.begin());
      if (places.back() < keys.size()) continue;
      places.back() += firsts.size();
      OwnedExpr first = CallAggregate(context_, "first", {value})->Copy();
      if (op.order_by) {
        auto& orders = first->Cast<duckdb::BoundAggregateExpression>().order_bys = op.order_by->Copy();
        for (auto& order : orders->orders) order.expression = Converted(*order.expression)->Copy();
      }
      firsts.push_back(Share(std::move(first)));
    }
    CheckOrderDoesNotMatter(is_ordered, !firsts.empty() && !op.order_by);
    const Grouped grouped = GroupBy(context_, maker_, input.root, keys, firsts);
    Translation result{grouped.node};
    for (const size_t place : places) result.outputs.push_back(grouped.columns[place]);
    return result;
  }

  Translation OfWindow(LogicalOperator& op) {
    const bool is_ordered = IsOrdered(*op.children[0]);
    Translation result = Of(op.children[0]);
    std::vector<Named> windows;
    for (const Expr& call : Converted(op.expressions)) {
      const auto& window = call->Cast<duckdb::BoundWindowExpression>();
      if (window.partitions.empty()) throw UnfollowedConstruct("a window without PARTITION BY");
      CheckOrderDoesNotMatter(is_ordered, DependsOnOrder(call));
      result.outputs.push_back(windows.emplace_back(maker_.New(call->return_type), call).column);
    }
    return {stack_.Windows(result.root, std::move(windows)), result.outputs};
  }

  Translation OfJoin(duckdb::LogicalJoin& op) {
    const Translation left = Of(op.children[0]);
    const bool is_inlined = op.type == LOGICAL_DELIM_JOIN && op.join_type == JoinType::INNER &&
                            BelowRowByRow(*op.children[1]).type == LOGICAL_DELIM_GET;
    if (op.type == LOGICAL_DELIM_JOIN) {
      const std::vector<Expr> outer = Converted(op.Cast<duckdb::LogicalComparisonJoin>().duplicate_eliminated_columns);
      const Translation domain = is_inlined ? stack_.Select(left.root, outer) : DomainOf(left.root, outer);
      domains_.emplace_back([this, domain, is_inlined] { return is_inlined ? domain : stack_.Renamed(domain); });
    }
    const Translation right = Of(op.children[1]);
    if (op.type == LOGICAL_DELIM_JOIN) domains_.pop_back();

    std::vector<Expr> conditions;
    SidedJoin join{op.join_type};
    if (op.type == LOGICAL_ANY_JOIN) {
      conditions = ConjunctsOf(Converted(*op.Cast<duckdb::LogicalAnyJoin>().condition));
    } else {
      const auto& comparisons = op.Cast<duckdb::LogicalComparisonJoin>();
      join.correlated_types = comparisons.mark_types;
      for (const duckdb::JoinCondition& condition : comparisons.conditions) {
        conditions.push_back(Compare(condition.comparison, Converted(*condition.left), Converted(*condition.right)));
      }
    }
    join.conditions = conditions;
    switch (op.join_type) {
      case JoinType::INNER:
        return {is_inlined ? stack_.Where(right.root, conditions) : stack_.Inner({left.root, right.root}, conditions)};
      case JoinType::RIGHT:
        join.type = JoinType::LEFT;
        return {MakeNode(std::move(join), {right.root, left.root})};
      case JoinType::OUTER:
        return stack_.FullJoin(left, right, conditions);
      case JoinType::MARK:
        join.mark = columns_[{op.mark_index, 0}] = maker_.New(duckdb::LogicalType::BOOLEAN);
        [[fallthrough]];
      case JoinType::SEMI:
      case JoinType::ANTI:
        return {stack_.Tested(left.root, right.root, std::move(join))};
      case JoinType::LEFT:
      case JoinType::SINGLE:
        return {MakeNode(std::move(join), {left.root, right.root})};
      default:
        throw UnfollowedConstruct("a {} join", duckdb::EnumUtil::ToString(op.join_type));
    }
  }

  /// The distinct values of the outer query that a correlated subquery is run for.
  Translation DomainOf(const PlanNodePtr& outer, const std::vector<Expr>& values) {
    stack_.Share(outer);
    Translation as_they_are = stack_.Renamed(outer, values);
    if (as_they_are.root->unique) return as_they_are;
    Grouped distinct = GroupBy(context_, maker_, outer, values, {});
    return {std::move(distinct.node), std::move(distinct.columns)};
  }

  Translation OfSetOperation(duckdb::LogicalSetOperation& op) {
    std::vector<Translation> inputs;
    for (Operator& child : op.children) inputs.push_back(Of(child));
    Translation all = inputs.front();
    if (op.type == LOGICAL_UNION) {
      all = stack_.Union(inputs);
      if (op.setop_all) return all;
    } else {
      if (op.setop_all) throw UnfollowedConstruct("{} ALL", op.type == LOGICAL_EXCEPT ? "EXCEPT" : "INTERSECT");
      SidedJoin join{op.type == LOGICAL_EXCEPT ? JoinType::ANTI : JoinType::SEMI};
      for (size_t i = 0; i < all.outputs.size(); ++i) {
        join.conditions.push_back(
            Compare(ExpressionType::COMPARE_NOT_DISTINCT_FROM, Ref(all.outputs[i]), Ref(inputs.at(1).outputs[i])));
      }
      all.root = stack_.Tested(all.root, inputs.at(1).root, std::move(join));
    }
    Grouped distinct = GroupBy(context_, maker_, all.root, RefsTo(all.outputs), {});
    return {std::move(distinct.node), std::move(distinct.columns)};
  }

  const Column& ColumnOf(const duckdb::ColumnBinding& binding) const {
    const auto found = columns_.find(binding);
    if (found == columns_.end())
      throw BugError("a dynamic table's plan names the unknown column {}", binding.ToString());
    return found->second;
  }

  Expr Converted(const duckdb::Expression& expression) const {
    return Share(Rewritten(expression, [&](const duckdb::ColumnBinding& binding, const duckdb::LogicalType& /*type*/) {
      return Ref(ColumnOf(binding))->Copy();
    }));
  }

  std::vector<Expr> Converted(const duckdb::vector<OwnedExpr>& expressions) const {
    std::vector<Expr> converted;
    for (const OwnedExpr& expression : expressions) converted.push_back(Converted(*expression));
    return converted;
  }

  duckdb::ClientContext& context_;
  const BoundPlan& query_;
  ColumnMaker& maker_;
  Stacker stack_;
  duckdb::column_binding_map_t<Column> columns_;
  std::map<duckdb::idx_t, Translation> common_tables_;
  std::set<duckdb::idx_t> ordered_tables_;
  /// For each correlated subquery that is being translated, what it reads as the outer query's values.
  std::vector<std::function<Translation()>> domains_;
};

}  // namespace

Translation Translate(duckdb::ClientContext& context, BoundPlan& query, ColumnMaker& maker) {
  return Translator(context, query, maker).Of(query.plan);
}

}  // namespace moulin::dynamic
