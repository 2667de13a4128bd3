#include "sql/duckdb/source_rows.h"

#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/operator/logical_cte.hpp>
#include <duckdb/planner/operator/logical_cteref.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/operator/logical_join.hpp>
#include <duckdb/planner/operator/logical_order.hpp>
#include <ranges>

#include "sql/duckdb/scan_function.h"

namespace moulin::sql {
namespace {

using duckdb::ColumnBinding;
using duckdb::LogicalOperator;
using enum duckdb::LogicalOperatorType;

/// An operator, and which of its inputs the source's rows come through.
struct Step {
  LogicalOperator* op;
  size_t input = 0;
};
using Path = std::vector<Step>;

class PathFinder {
 public:
  PathFinder(LogicalOperator& plan, const Relation& source) : source_(source) { Survey(plan); }

  /// From `op` down to the scan of the source. Empty if there is none below.
  Path From(LogicalOperator& op) const {
    if (ScannedBy(op) == &source_) return {{&op}};
    for (size_t input = op.type == LOGICAL_MATERIALIZED_CTE ? 1 : 0; input < op.children.size(); ++input) {
      if (Path path = From(*op.children[input]); !path.empty()) return Prefixed({&op, input}, std::move(path));
    }
    duckdb::LogicalCTE* table = op.type == LOGICAL_CTE_REF ? TableOf(op) : nullptr;
    Path path = table != nullptr ? From(*table->children[0]) : Path();
    return path.empty() ? path : Prefixed({&op}, std::move(path));
  }

  /// The WITH table that `reference` reads, if nothing else reads it.
  duckdb::LogicalCTE* TableOf(const LogicalOperator& reference) const {
    const duckdb::idx_t index = reference.Cast<duckdb::LogicalCTERef>().cte_index;
    return tables_.contains(index) && references_.count(index) == 1 ? tables_.at(index) : nullptr;
  }

 private:
  static Path Prefixed(Step step, Path path) {
    path.insert(path.begin(), step);
    return path;
  }

  void Survey(LogicalOperator& op) {
    if (op.type == LOGICAL_CTE_REF) references_.insert(op.Cast<duckdb::LogicalCTERef>().cte_index);
    if (op.type == LOGICAL_MATERIALIZED_CTE) {
      auto& table = op.Cast<duckdb::LogicalCTE>();
      tables_[table.table_index] = &table;
    }
    for (const auto& child : op.children) Survey(*child);
  }

  const Relation& source_;
  std::map<duckdb::idx_t, duckdb::LogicalCTE*> tables_;
  std::multiset<duckdb::idx_t> references_;
};

bool IsJoin(const LogicalOperator& op) {
  return op.type == LOGICAL_COMPARISON_JOIN || op.type == LOGICAL_ANY_JOIN || op.type == LOGICAL_DELIM_JOIN ||
         op.type == LOGICAL_ASOF_JOIN;
}

/// Whether each row that the step gives has the columns of one row of its input.
bool KeepsRowsApart(const Step& step) {
  if (IsJoin(*step.op)) {
    using enum duckdb::JoinType;
    const duckdb::JoinType type = step.op->Cast<duckdb::LogicalJoin>().join_type;
    if (type == INNER || type == LEFT || type == RIGHT || type == OUTER) return true;
    return step.input == (type == RIGHT_SEMI || type == RIGHT_ANTI ? 1 : 0);
  }
  static constexpr std::array kPlain = {LOGICAL_GET,     LOGICAL_PROJECTION,      LOGICAL_FILTER, LOGICAL_ORDER_BY,
                                        LOGICAL_LIMIT,   LOGICAL_UNNEST,          LOGICAL_WINDOW, LOGICAL_CROSS_PRODUCT,
                                        LOGICAL_CTE_REF, LOGICAL_MATERIALIZED_CTE};
  return std::ranges::count(kPlain, step.op->type) > 0 && (step.op->type != LOGICAL_GET || step.op->children.empty());
}

auto ReferenceTo(const ColumnBinding& column) {
  return duckdb::make_uniq<duckdb::BoundColumnRefExpression>(duckdb::LogicalType::BIGINT, column);
}

bool AsksForPosition(const LogicalOperator& op) {
  if (op.type != LOGICAL_PROJECTION) return false;
  const duckdb::Expression& last = *op.expressions.back();
  return last.GetExpressionClass() == duckdb::ExpressionClass::BOUND_FUNCTION &&
         last.Cast<duckdb::BoundFunctionExpression>().function.name == kSourcePosition;
}

}  // namespace

void TraceSourceRows(LogicalOperator& plan, const Relation& source) {
  const PathFinder finder(plan, source);
  Path path = finder.From(plan);
  const auto top = std::ranges::find_if(path, [](const Step& step) { return AsksForPosition(*step.op); });
  if (top == path.end()) return;
  LogicalOperator& asking = *top->op;
  path.erase(path.begin(), top + 1);
  if (!std::ranges::all_of(path, KeepsRowsApart)) return;

  ColumnBinding position;
  bool in_order = true;
  for (const Step& step : std::views::reverse(path)) {
    LogicalOperator& op = *step.op;
    if (op.type == LOGICAL_GET) {
      op.Cast<duckdb::LogicalGet>().AddColumnId(kRowIdColumn);
    } else if (op.type == LOGICAL_PROJECTION) {
      op.expressions.push_back(ReferenceTo(position));
    } else if (op.type == LOGICAL_CTE_REF) {
      ++finder.TableOf(op)->column_count;
      op.Cast<duckdb::LogicalCTERef>().chunk_types.emplace_back(duckdb::LogicalType::BIGINT);
      op.Cast<duckdb::LogicalCTERef>().bound_columns.emplace_back(kSourcePosition);
    } else {
      const bool shuffles = IsJoin(op) || op.type == LOGICAL_WINDOW || op.type == LOGICAL_CROSS_PRODUCT;
      in_order = op.type == LOGICAL_ORDER_BY || (in_order && !shuffles);
      continue;
    }
    position = op.GetColumnBindings().back();
  }
  asking.expressions.back() = ReferenceTo(position);
  if (in_order) return;
  duckdb::vector<duckdb::BoundOrderByNode> keys;
  keys.emplace_back(duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_LAST, ReferenceTo(position));
  auto order = duckdb::make_uniq<duckdb::LogicalOrder>(std::move(keys));
  order->children.push_back(std::move(asking.children[0]));
  asking.children[0] = std::move(order);
}

}  // namespace moulin::sql
