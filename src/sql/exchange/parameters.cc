#include "sql/exchange/parameters.h"

#include <duckdb/common/type_visitor.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/expression/parameter_expression.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/parser/tableref/expressionlistref.hpp>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin::sql {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::StatementType;
using Expression = duckdb::unique_ptr<duckdb::ParsedExpression>;
using Places = duckdb::case_insensitive_map_t<duckdb::idx_t>;

/// Parameters' names by their numbers. That of a `?` is its number.
std::vector<std::string> InOrder(const Places& parameters) {
  std::vector<std::string> names;
  for (const auto& [name, number] : parameters) names.push_back(name);
  std::ranges::sort(names, {}, [&](const std::string& name) { return parameters.at(name); });
  return names;
}

/// The column of each parameter.
Places Match(const Places& parameters, const std::vector<std::string>& columns) {
  if (parameters.size() != columns.size()) {
    throw InputError("the statement has {}, but was given {}", Counted(std::ssize(parameters), "parameter"),
                     Counted(std::ssize(columns), "value"));
  }
  Places by_name;
  Places by_place;
  for (const std::string& name : InOrder(parameters)) {
    const size_t column = by_place.size();
    by_place[name] = column;
    if (parameters.contains(columns[column]) && !ParseInteger(name)) by_name[columns[column]] = column;
  }
  return by_name.size() == columns.size() ? by_name : by_place;
}

/// The row of an INSERT that has one, if it does the same when it is one of many.
duckdb::optional_ptr<duckdb::ExpressionListRef> LoneRow(const duckdb::SQLStatement& statement) {
  if (statement.type != StatementType::INSERT_STATEMENT) return nullptr;
  const auto& insert = statement.Cast<duckdb::InsertStatement>();
  auto list = insert.GetValuesList();
  const bool plain =
      list && list->values.size() == 1 && !insert.on_conflict_info && insert.returning_list.empty() &&
      insert.cte_map.map.empty() && insert.select_statement->node->modifiers.empty() &&
      std::ranges::none_of(list->values[0], [](const Expression& value) { return value->HasSubquery(); });
  return plain ? list : nullptr;
}

void Substitute(Expression& expression, const Places& columns, duckdb::DataChunk& batch, size_t row) {
  if (expression->GetExpressionClass() == duckdb::ExpressionClass::PARAMETER) {
    const size_t column = columns.at(expression->Cast<duckdb::ParameterExpression>().identifier);
    expression = duckdb::make_uniq<duckdb::ConstantExpression>(batch.GetValue(column, row));
    return;
  }
  duckdb::ParsedExpressionIterator::EnumerateChildren(
      *expression, [&](Expression& child) { Substitute(child, columns, batch, row); });
}

duckdb::unique_ptr<duckdb::SQLStatement> InsertOf(const duckdb::SQLStatement& statement, const Places& columns,
                                                  duckdb::DataChunk& batch) {
  auto insert = statement.Copy();
  insert->named_param_map.clear();
  auto& rows = LoneRow(*insert)->values;
  rows.clear();
  for (size_t row = 0; row < batch.size(); ++row) {
    rows.emplace_back();
    for (const Expression& value : LoneRow(statement)->values[0]) {
      rows.back().push_back(value->Copy());
      Substitute(rows.back().back(), columns, batch, row);
    }
  }
  return insert;
}

bool IsOpen(const LogicalType& type) {
  return duckdb::TypeVisitor::Contains(type, [](const LogicalType& part) {
    using enum LogicalTypeId;
    const LogicalTypeId id = part.id();
    return id == INVALID || id == UNKNOWN || id == SQLNULL || id == ANY || id == STRING_LITERAL ||
           (part.IsNested() && !part.AuxInfo());
  });
}

LogicalType KnownOrText(const LogicalType& type) { return IsOpen(type) ? LogicalType::VARCHAR : type; }

}  // namespace

void ForEachBinding(const duckdb::SQLStatement& statement, const GivenRows& parameters, const BoundRun& run) {
  const Places columns = Match(statement.named_param_map, parameters.columns.names);
  for (const auto& kept : parameters.batches) {
    const auto batch = kept->Load();
    ParameterValues values;
    if (LoneRow(statement)) {
      run(InsertOf(statement, columns, *batch), values);
      continue;
    }
    for (size_t row = 0; row < batch->size(); ++row) {
      for (const auto& [name, column] : columns)
        values[name] = duckdb::BoundParameterData(batch->GetValue(column, row));
      run(statement.Copy(), values);
    }
  }
}

Description DescriptionOf(duckdb::PreparedStatement& prepared) {
  Description description;
  const auto types = prepared.GetExpectedParameterTypes();
  for (const std::string& name : InOrder(prepared.named_param_map)) {
    description.parameters.names.push_back(name);
    if (!types.contains(name) || IsOpen(types.at(name))) description.open_parameters.insert(name);
    description.parameters.types.push_back(types.contains(name) ? KnownOrText(types.at(name)) : LogicalType::VARCHAR);
  }
  // Where a parameter's type is needed to bind the rest, DuckDB reports one unknown column, whatever the statement.
  const bool unbound = prepared.ColumnCount() == 1 && prepared.GetTypes()[0].id() == LogicalTypeId::UNKNOWN;
  const bool has_rows =
      unbound ? prepared.GetStatementType() == StatementType::SELECT_STATEMENT
              : prepared.GetStatementProperties().return_type == duckdb::StatementReturnType::QUERY_RESULT;
  description.is_guess = std::ranges::any_of(prepared.GetTypes(), IsOpen);
  if (!has_rows) return description;
  description.columns.names.assign(prepared.GetNames().begin(), prepared.GetNames().end());
  std::ranges::transform(prepared.GetTypes(), std::back_inserter(description.columns.types), KnownOrText);
  return description;
}

}  // namespace moulin::sql
