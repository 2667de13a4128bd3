#include "dynamic/plan/expressions.h"

#include <duckdb/catalog/catalog_entry/aggregate_function_catalog_entry.hpp>
#include <duckdb/common/type_visitor.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_filter.hpp>

namespace moulin::dynamic {
namespace {

using duckdb::BoundColumnRefExpression;
using duckdb::ExpressionClass;
using duckdb::ExpressionType;

duckdb::vector<OwnedExpr> CopiesOf(const std::vector<Expr>& expressions) {
  duckdb::vector<OwnedExpr> copies;
  for (const Expr& expression : expressions) copies.push_back(expression->Copy());
  return copies;
}

}  // namespace

const Column& Sign() {
  static const Column kSign{0, duckdb::LogicalType::BIGINT};
  return kSign;
}

bool Has(const Columns& columns, ColumnId id) { return std::ranges::find(columns, id, &Column::id) != columns.end(); }

ColumnSet IdsOf(const Columns& columns) {
  ColumnSet ids;
  for (const Column& column : columns) ids.insert(column.id);
  return ids;
}

std::vector<Named> AsTheyAre(const Columns& columns) {
  std::vector<Named> named;
  named.reserve(columns.size());
  for (const Column& column : columns) named.push_back({column, Ref(column)});
  return named;
}

Columns ColumnsOf(const std::vector<Named>& named) {
  Columns columns;
  std::ranges::transform(named, std::back_inserter(columns), &Named::column);
  return columns;
}

Expr Share(OwnedExpr expression) { return Expr(expression.release()); }

Expr Ref(const Column& column) {
  return std::make_shared<BoundColumnRefExpression>(column.type, duckdb::ColumnBinding(0, column.id));
}

std::vector<Expr> RefsTo(const Columns& columns) {
  std::vector<Expr> references;
  std::ranges::transform(columns, std::back_inserter(references), Ref);
  return references;
}

Expr Constant(duckdb::Value value) { return std::make_shared<duckdb::BoundConstantExpression>(std::move(value)); }

Expr Compare(ExpressionType comparison, const Expr& left, const Expr& right) {
  return std::make_shared<duckdb::BoundComparisonExpression>(comparison, left->Copy(), right->Copy());
}

Expr IsPositive(const Expr& number) {
  return Compare(ExpressionType::COMPARE_GREATERTHAN, number, Constant(duckdb::Value::Numeric(number->return_type, 0)));
}

Expr If(const Expr& condition, const Expr& then, const Expr& otherwise) {
  return std::make_shared<duckdb::BoundCaseExpression>(
      condition->Copy(), then->Copy(), (otherwise ? otherwise : Constant(duckdb::Value(then->return_type)))->Copy());
}

Expr Coalesce(const Expr& value, const Expr& if_null) {
  const auto call =
      std::make_shared<duckdb::BoundOperatorExpression>(ExpressionType::OPERATOR_COALESCE, value->return_type);
  call->children = CopiesOf({value, if_null});
  return call;
}

Expr AllOf(const std::vector<Expr>& conditions) {
  if (conditions.size() < 2) return conditions.empty() ? Constant(duckdb::Value::BOOLEAN(true)) : conditions.front();
  const auto all = std::make_shared<duckdb::BoundConjunctionExpression>(ExpressionType::CONJUNCTION_AND);
  all->children = CopiesOf(conditions);
  return all;
}

std::vector<Expr> ConjunctsOf(const Expr& condition) {
  duckdb::vector<OwnedExpr> parts = CopiesOf({condition});
  duckdb::LogicalFilter::SplitPredicates(parts);
  std::vector<Expr> conjuncts;
  for (OwnedExpr& part : parts) conjuncts.push_back(Share(std::move(part)));
  return conjuncts;
}

Expr Cast(duckdb::ClientContext& context, const Expr& value, const duckdb::LogicalType& type) {
  return Share(duckdb::BoundCastExpression::AddCastToType(context, value->Copy(), type));
}

Expr Call(duckdb::ClientContext& context, const std::string& function, const std::vector<Expr>& arguments) {
  duckdb::ErrorData error;
  OwnedExpr call =
      duckdb::FunctionBinder(context).BindScalarFunction(DEFAULT_SCHEMA, function, CopiesOf(arguments), error);
  if (!call) error.Throw();
  return Share(std::move(call));
}

Expr CallAggregate(duckdb::ClientContext& context, const std::string& function, const std::vector<Expr>& arguments,
                   const Expr& filter) {
  auto& entry = duckdb::Catalog::GetEntry<duckdb::AggregateFunctionCatalogEntry>(context, SYSTEM_CATALOG,
                                                                                 DEFAULT_SCHEMA, function);
  duckdb::vector<OwnedExpr> children = CopiesOf(arguments);
  duckdb::FunctionBinder binder(context);
  duckdb::ErrorData error;
  const duckdb::optional_idx best = binder.BindFunction(function, entry.functions, children, error);
  if (!best.IsValid()) error.Throw();
  return Share(binder.BindAggregateFunction(entry.functions.GetFunctionByOffset(best.GetIndex()), std::move(children),
                                            filter ? filter->Copy() : nullptr));
}

std::optional<Column> PlainColumn(const Expr& expression) {
  if (expression->GetExpressionClass() != ExpressionClass::BOUND_COLUMN_REF) return std::nullopt;
  return Column{expression->Cast<BoundColumnRefExpression>().binding.column_index, expression->return_type};
}

ColumnSet PlainColumns(const std::vector<Expr>& expressions) {
  ColumnSet ids;
  for (const Expr& expression : expressions) {
    if (const auto column = PlainColumn(expression)) ids.insert(column->id);
  }
  return ids;
}

Columns ColumnsIn(const Expr& expression) {
  Columns columns;
  duckdb::ExpressionIterator::VisitExpression<BoundColumnRefExpression>(
      *expression, [&](const BoundColumnRefExpression& column) {
        columns.push_back({column.binding.column_index, column.return_type});
      });
  return columns;
}

bool HasLookalikes(const duckdb::LogicalType& type) {
  return duckdb::TypeVisitor::Contains(type, [](const duckdb::LogicalType& part) {
    using enum duckdb::LogicalTypeId;
    return part.IsFloating() || part.id() == INTERVAL || part.id() == VARIANT;
  });
}

bool KeepsEquality(const Expr& expression) {
  return PlainColumn(expression) || std::ranges::none_of(ColumnsIn(expression), HasLookalikes, &Column::type);
}

bool ReadsOnly(const Expr& expression, const ColumnSet& columns) {
  const Columns read = ColumnsIn(expression);
  return !read.empty() && std::ranges::all_of(read, [&](const Column& column) { return columns.contains(column.id); });
}

OwnedExpr Rewritten(const duckdb::Expression& expression,
                    const std::function<OwnedExpr(const duckdb::ColumnBinding&, const duckdb::LogicalType&)>& replace) {
  OwnedExpr copy = expression.Copy();
  duckdb::ExpressionIterator::VisitExpressionMutable<BoundColumnRefExpression>(
      copy,
      [&](BoundColumnRefExpression& column, OwnedExpr& place) { place = replace(column.binding, column.return_type); });
  return copy;
}

Expr Substituted(const Expr& expression, const std::vector<Named>& columns) {
  return Share(Rewritten(*expression, [&](const duckdb::ColumnBinding& binding, const duckdb::LogicalType& type) {
    const auto found = std::ranges::find(columns, binding.column_index, [](const Named& one) { return one.column.id; });
    return (found == columns.end() ? Ref({binding.column_index, type}) : found->value)->Copy();
  }));
}

std::vector<Equality> EqualitiesOf(const std::vector<Expr>& conditions, const ColumnSet& from, const ColumnSet& to) {
  std::vector<Equality> equalities;
  for (const Expr& condition : conditions) {
    const bool null_matches = condition->GetExpressionType() == ExpressionType::COMPARE_NOT_DISTINCT_FROM;
    if (!null_matches && condition->GetExpressionType() != ExpressionType::COMPARE_EQUAL) continue;
    const auto& comparison = condition->Cast<duckdb::BoundComparisonExpression>();
    const Expr left(condition, comparison.left.get());
    const Expr right(condition, comparison.right.get());
    if (ReadsOnly(left, from) && ReadsOnly(right, to)) {
      equalities.push_back({left, right, null_matches});
    } else if (ReadsOnly(right, from) && ReadsOnly(left, to)) {
      equalities.push_back({right, left, null_matches});
    }
  }
  return equalities;
}

std::vector<Expr> TargetsOf(const std::vector<Equality>& equalities) {
  std::vector<Expr> targets;
  std::ranges::transform(equalities, std::back_inserter(targets), &Equality::to);
  return targets;
}

}  // namespace moulin::dynamic
