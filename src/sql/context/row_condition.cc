#include "sql/context/row_condition.h"

#include <duckdb/parser/expression/conjunction_expression.hpp>
#include <duckdb/parser/expression/operator_expression.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <roaring/roaring.hh>

#include "columnar/vectors.h"
#include "common/text/text.h"

namespace moulin::sql {
namespace {

/// The columns that `sql` may read of a table. A subquery's column of the same name counts too.
columnar::Fields ColumnsNamedIn(const std::string& sql, const std::string& alias, const columnar::Fields& columns) {
  const std::vector<Token> tokens = Lex(sql);
  columnar::Fields named;
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    if (tokens[i].kind != TokenKind::kWord && tokens[i].kind != TokenKind::kQuotedName) continue;
    const std::string& next = tokens[i + 1].text;
    if (const iceberg::Field* column = iceberg::FindField(columns, tokens[i].text)) {
      columnar::AddMissing(named, {*column});
    } else if (EqualsIgnoreCase(tokens[i].text, alias) ? next != "." || tokens[i + 2].text == "*"
                                                       : EqualsIgnoreCase(tokens[i].text, "COLUMNS") && next == "(") {
      return columns;
    }
  }
  return named;
}

/// The condition, with each part that AND, OR and NOT join being NULL if one of its columns is.
std::string UnknownWithoutValues(const duckdb::ParsedExpression& condition, const std::string& alias,
                                 const columnar::Fields& columns) {
  const auto of = [&](const auto& part) { return UnknownWithoutValues(*part, alias, columns); };
  std::vector<std::string> parts;
  if (condition.GetExpressionClass() == duckdb::ExpressionClass::CONJUNCTION) {
    std::ranges::transform(condition.Cast<duckdb::ConjunctionExpression>().children, std::back_inserter(parts), of);
    return "(" + Join(parts, condition.type == duckdb::ExpressionType::CONJUNCTION_AND ? " AND " : " OR ") + ")";
  }
  if (condition.type == duckdb::ExpressionType::OPERATOR_NOT)
    return "(NOT " + of(condition.Cast<duckdb::OperatorExpression>().children.front()) + ")";
  const std::string sql = condition.ToString();
  for (const iceberg::Field& column : ColumnsNamedIn(sql, alias, columns))
    parts.push_back(Formatted("{}.{} IS NOT NULL", QuoteName(alias), QuoteName(column.name)));
  return parts.empty() ? "(" + sql + ")" : Formatted("(CASE WHEN {} THEN {} END)", Join(parts, " AND "), sql);
}

}  // namespace

table::RowTest TestOfCondition(Context& context, const std::string& condition, const std::string& alias,
                               const table::Table& table) {
  const table::Definition& definition = table.definition;
  const auto query = [alias](const std::string& where) {
    return Formatted("SELECT 1 FROM {}() AS {} WHERE {}", load::kSourceRows, QuoteName(alias), where);
  };
  const auto run = [&context, json = definition.json](const std::string& sql, const columnar::Fields& columns,
                                                      const columnar::RowBuffer& rows) {
    const auto passed = std::make_shared<columnar::Positions>();
    const auto note = [&](size_t /*row*/, int64_t position) { passed->add(static_cast<uint32_t>(position)); };
    context.QueryOver(
        context.Transaction(), sql, {{.columns = columns, .json = json}, rows}, [](const auto&, const auto&) {},
        [&](duckdb::DataChunk& batch) { columnar::ForEachStored<int64_t>(batch.data.back(), batch.size(), note); });
    return passed->isEmpty() ? nullptr : passed;
  };
  const std::string plain = query(condition);
  // With all columns, so that an error can suggest one.
  run(plain, definition.columns, columnar::RowBuffer(definition.columns));
  const auto parsed = context.ParseOne(plain);
  const std::string guarded =
      query(UnknownWithoutValues(*parsed->Cast<duckdb::SelectStatement>().node->Cast<duckdb::SelectNode>().where_clause,
                                 alias, definition.columns));

  columnar::Fields columns = ColumnsNamedIn(condition, alias, definition.columns);
  if (columns.empty()) columns = {definition.columns.front()};
  return {columns, [=](const columnar::RowBuffer& rows, table::Nulls nulls) -> table::PositionsPtr {
            return run(nulls == table::Nulls::kAreValues ? plain : guarded, columns, rows);
          }};
}

}  // namespace moulin::sql
