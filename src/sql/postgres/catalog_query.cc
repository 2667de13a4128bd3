#include "sql/postgres/catalog_query.h"

#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/parsed_data/create_view_info.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/query_node/list.hpp>
#include <duckdb/parser/tableref/list.hpp>

#include "common/format.h"
#include "common/text/text.h"
#include "sql/parse/lexer.h"
#include "sql/postgres/functions.h"
#include "sql/postgres/names.h"
#include "sql/postgres/relations.h"
#include "sql/postgres/types.h"
#include "sql/state/statement_state.h"

namespace moulin::sql::pg {
namespace {

using duckdb::ExpressionClass;
using duckdb::ParsedExpression;
using Parsed = duckdb::unique_ptr<ParsedExpression>;
using ParsedList = duckdb::vector<Parsed>;
using FromItem = duckdb::unique_ptr<duckdb::TableRef>;

/// PostgreSQL's functions and operators that are expressions in DuckDB, by name and number of arguments.
const char* FindExpansion(const std::string& name, size_t arguments) {
  static const std::map<std::pair<std::string, size_t>, const char*> kExpansions = {
      {{"~~~~", 1}, "~ $1"},
      {{"~~~~", 2}, "regexp_matches($1::VARCHAR, $2)"},
      {{"!~~~~", 2}, "NOT regexp_matches($1::VARCHAR, $2)"},
      {{"~*", 2}, "regexp_matches($1::VARCHAR, $2, 'i')"},
      {{"!~*", 2}, "NOT regexp_matches($1::VARCHAR, $2, 'i')"},
      {{"~~", 2}, R"(like_escape($1, $2, '\'))"},
      {{"!~~", 2}, R"(not_like_escape($1, $2, '\'))"},
      {{"~~*", 2}, R"(ilike_escape($1, $2, '\'))"},
      {{"!~~*", 2}, R"(not_ilike_escape($1, $2, '\'))"},
      {{"_pg_expandarray", 1}, "unnest(list_transform($1, lambda _x, _n: {'x': _x, 'n': _n::INTEGER}))"},
      {{"_pg_truetypid", 2}, "struct_extract($1, 'atttypid')"},
      {{"_pg_truetypmod", 2}, "struct_extract($1, 'atttypmod')"},
      {{"array_length", 2}, "nullif(len($1), 0)::INTEGER"},
      {{"array_lower", 2}, "CASE WHEN len($1) > 0 THEN 1 END"},
      {{"array_remove", 2}, "list_filter($1, lambda _x: _x IS DISTINCT FROM $2)"},
      {{"array_upper", 2}, "nullif(len($1), 0)::INTEGER"},
      {{"btrim", 1}, "trim($1)"},
      {{"btrim", 2}, "trim($1, $2)"},
      {{"cardinality", 1}, "len($1)::INTEGER"},
      {{"generate_series", 2}, "unnest(generate_series($1, $2))"},
      {{"generate_series", 3}, "unnest(generate_series($1, $2, $3))"},
      {{"pg_available_extensions", 0}, "unnest([]::STRUCT(name TEXT, default_version TEXT, comment TEXT)[])"},
      {{"pg_options_to_table", 1},
       "unnest(list_transform($1, lambda _x: {'option_name': split_part(_x, '=', 1), 'option_value': substr(_x, "
       "strpos(_x, '=') + 1)}))"},
      {{"pg_partition_ancestors", 1}, "unnest([]::INTEGER[])"},
      {{"pg_partition_tree", 1},
       "unnest([]::STRUCT(relid INTEGER, parentrelid INTEGER, isleaf BOOLEAN, level INTEGER)[])"},
  };
  const auto found = kExpansions.find({name, arguments});
  return found == kExpansions.end() ? nullptr : found->second;
}

/// The same for an int2vector or an oidvector, whose subscripts start at zero.
const char* FindVectorExpansion(const std::string& name) {
  if (name == "generate_subscripts") return "unnest(range(len($1)))::INTEGER";
  if (name == "array_lower") return "0";
  return name == "array_upper" ? "(len($1) - 1)::INTEGER" : nullptr;
}

void FillIn(Parsed& pattern, const std::vector<const ParsedExpression*>& arguments) {
  if (pattern->GetExpressionClass() == ExpressionClass::PARAMETER) {
    std::string alias = pattern->GetAlias();
    pattern = arguments.at(std::stoul(pattern->Cast<duckdb::ParameterExpression>().identifier) - 1)->Copy();
    pattern->SetAlias(std::move(alias));
    return;
  }
  duckdb::ParsedExpressionIterator::EnumerateChildren(*pattern, [&](Parsed& child) { FillIn(child, arguments); });
}

/// `pattern` with the arguments in the places of $1, $2 and so on.
Parsed Expanded(const std::string& pattern, const std::vector<const ParsedExpression*>& arguments) {
  Parsed expression = std::move(duckdb::Parser::ParseExpressionList(pattern).at(0));
  FillIn(expression, arguments);
  return expression;
}

Parsed CallOf(const std::string& function, const ParsedExpression& argument) {
  return Expanded(Formatted("{}({}, $1)", kCallFunction, QuoteString(function)), {&argument});
}

std::optional<std::string> StringConstant(const ParsedExpression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::CONSTANT) return std::nullopt;
  const duckdb::Value& value = expression.Cast<duckdb::ConstantExpression>().value;
  return value.type().id() == duckdb::LogicalTypeId::VARCHAR ? std::optional(value.ToString()) : std::nullopt;
}

/// In lower case, without its schema and quotes.
std::string TargetOf(const duckdb::CastExpression& cast) {
  std::string name = Lower(cast.cast_type.ToString());
  std::erase(name, '"');
  return name.substr(name.find('.') + 1);
}

bool IsObjectType(const std::string& type) {
  return type == "regclass" || type == "regtype" || type == "regnamespace" || type == "regrole";
}

/// The name that PostgreSQL gives a column that has no alias.
std::string ColumnNameOf(const ParsedExpression& expression) {
  constexpr const char* kNameless = "?column?";
  switch (expression.GetExpressionClass()) {
    case ExpressionClass::COLUMN_REF:
      return expression.Cast<duckdb::ColumnRefExpression>().GetColumnName();
    case ExpressionClass::FUNCTION: {
      const auto& call = expression.Cast<duckdb::FunctionExpression>();
      if (call.function_name == kCallFunction && !call.children.empty())
        return StringConstant(*call.children[0]).value_or(kNameless);
      return call.is_operator ? kNameless : call.function_name == "count_star" ? "count" : call.function_name;
    }
    case ExpressionClass::WINDOW:
      return expression.Cast<duckdb::WindowExpression>().function_name;
    case ExpressionClass::CASE:
      return "case";
    case ExpressionClass::CAST: {
      const auto& cast = expression.Cast<duckdb::CastExpression>();
      const ParsedExpression* inner = &cast;
      while (inner->GetExpressionClass() == ExpressionClass::CAST)
        inner = inner->Cast<duckdb::CastExpression>().child.get();
      if (std::string name = ColumnNameOf(*inner); name != kNameless && name != "case") return name;
      if (TargetOf(cast).starts_with(kPostgresOidAlias)) return "oid";
      const PostgresType* type = FindPostgresType(TargetOf(cast) == "varchar" ? "text" : TargetOf(cast));
      return type != nullptr ? type->name : kNameless;
    }
    case ExpressionClass::SUBQUERY: {
      const auto& query = expression.Cast<duckdb::SubqueryExpression>();
      if (query.subquery_type == duckdb::SubqueryType::EXISTS) return "exists";
      const duckdb::QueryNode& node = *query.subquery->node;
      if (query.subquery_type != duckdb::SubqueryType::SCALAR || node.type != duckdb::QueryNodeType::SELECT_NODE)
        return kNameless;
      const ParsedExpression& first = *node.Cast<duckdb::SelectNode>().select_list.at(0);
      return first.HasAlias() ? first.GetAlias() : ColumnNameOf(first);
    }
    case ExpressionClass::OPERATOR: {
      using enum duckdb::ExpressionType;
      const auto& operands = expression.Cast<duckdb::OperatorExpression>().children;
      const duckdb::ExpressionType type = expression.GetExpressionType();
      if (type == ARRAY_EXTRACT || type == ARRAY_SLICE) return ColumnNameOf(*operands[0]);
      if (type == STRUCT_EXTRACT) return StringConstant(*operands[1]).value_or(kNameless);
      return type == OPERATOR_COALESCE ? "coalesce" : type == ARRAY_CONSTRUCTOR ? "array" : kNameless;
    }
    default:
      return kNameless;
  }
}

/// The columns of a query, with their types where those are known. Empty if it has a star.
using Outputs = std::vector<CatalogColumn>;

Outputs Renamed(Outputs outputs, const std::vector<std::string>& names) {
  for (size_t i = 0; i < std::min(outputs.size(), names.size()); ++i) outputs[i].name = names[i];
  return outputs;
}

/// Walks a query from its tables up. As DuckDB has none of the catalog's special types, it follows them by the names
/// of columns, and a `regclass` is a number until it is shown or made text.
class QueryRewriter {
 public:
  /// `is_result` if its columns go to the client.
  Outputs Query(duckdb::QueryNode& node, bool is_result = false, bool is_branch = false) {
    const size_t outer_names = common_tables_.size();
    for (auto& [name, common] : node.cte_map.map) {
      if (common->query->node->type == duckdb::QueryNodeType::RECURSIVE_CTE_NODE)
        common_tables_.emplace_back(name, Outputs());
      Outputs outputs = Renamed(Query(*common->query->node), common->aliases);
      common_tables_.emplace_back(name, std::move(outputs));
    }
    Outputs outputs;
    if (node.type == duckdb::QueryNodeType::SELECT_NODE) {
      outputs = Select(node.Cast<duckdb::SelectNode>(), is_result, is_branch);
    } else if (node.type == duckdb::QueryNodeType::SET_OPERATION_NODE) {
      for (auto& branch : node.Cast<duckdb::SetOperationNode>().children) Query(*branch, is_result, true);
    } else if (node.type == duckdb::QueryNodeType::RECURSIVE_CTE_NODE) {
      outputs = Query(*node.Cast<duckdb::RecursiveCTENode>().left);
      Query(*node.Cast<duckdb::RecursiveCTENode>().right);
    }
    duckdb::ParsedExpressionIterator::EnumerateQueryNodeModifiers(node, [&](Parsed& each) { Rewrite(each); });
    common_tables_.resize(outer_names);
    return outputs;
  }

  bool uses_catalog = false;
  bool reads_other_tables = false;

 private:
  Outputs Select(duckdb::SelectNode& select, bool is_result, bool is_branch) {
    From(select.from_table);
    Outputs outputs;
    for (Parsed& item : select.select_list) {
      if (item->GetExpressionClass() == ExpressionClass::STAR) {
        if (is_result) ShowAll(item->Cast<duckdb::StarExpression>(), *select.from_table, is_branch);
        continue;
      }
      const std::string alias = item->GetAlias();
      const std::string name = alias.empty() ? ColumnNameOf(*item) : alias;
      const std::string type = Rewrite(item);
      outputs.push_back({name, type});
      if (!is_result && !type.empty() && !alias.empty()) column_types_.emplace(alias, type);
      if (is_result) Show(item, type, is_branch);
      if (!alias.empty() || item->GetExpressionClass() != ExpressionClass::COLUMN_REF) item->SetAlias(name);
    }
    for (Parsed& group : select.groups.group_expressions) Rewrite(group);
    for (Parsed* clause : {&select.where_clause, &select.having, &select.qualify}) {
      if (*clause) Rewrite(*clause);
    }
    return outputs.size() == select.select_list.size() ? outputs : Outputs();
  }

  /// Makes a column of the result what a client expects of its type. The branches of a union keep to plain types.
  static void Show(Parsed& column, const std::string& type, bool is_branch) {
    MakeText(column, type);
    if (is_branch) return;
    const auto cast_to = [&](const std::string& alias) { column = Expanded("$1::" + alias, {column.get()}); };
    if (type == "char") cast_to(kPostgresCharAlias);
    if (type == "int2vector") cast_to(kPostgresInt2VectorAlias);
    if (type == kPostgresOidAlias) cast_to(kPostgresOidAlias);
    if (type == "_oid") cast_to(std::string(kPostgresOidAlias) + "[]");
  }

  void ShowAll(duckdb::StarExpression& star, const duckdb::TableRef& from, bool is_branch) {
    if (from.type == duckdb::TableReferenceType::JOIN && !star.relation_name.empty()) {
      ShowAll(star, *from.Cast<duckdb::JoinRef>().left, is_branch);
      ShowAll(star, *from.Cast<duckdb::JoinRef>().right, is_branch);
    }
    if (!outputs_.contains(&from) || (!star.relation_name.empty() && star.relation_name != from.alias)) return;
    if (star.columns || !star.exclude_list.empty() || !star.replace_list.empty() || !star.rename_list.empty()) return;
    for (const CatalogColumn& column : Renamed(outputs_.at(&from), from.column_name_alias)) {
      Parsed shown = from.alias.empty() ? duckdb::make_uniq<duckdb::ColumnRefExpression>(column.name)
                                        : duckdb::make_uniq<duckdb::ColumnRefExpression>(column.name, from.alias);
      Show(shown, column.type, is_branch);
      if (shown->GetExpressionClass() != ExpressionClass::COLUMN_REF) star.replace_list[column.name] = std::move(shown);
    }
  }

  void From(FromItem& from) {
    switch (from->type) {
      case duckdb::TableReferenceType::BASE_TABLE:
        return Table(from);
      case duckdb::TableReferenceType::TABLE_FUNCTION:
        return TableFunction(from);
      case duckdb::TableReferenceType::SUBQUERY:
        outputs_[from.get()] = Query(*from->Cast<duckdb::SubqueryRef>().subquery->node);
        return;
      case duckdb::TableReferenceType::JOIN: {
        auto& join = from->Cast<duckdb::JoinRef>();
        From(join.left);
        From(join.right);
        if (join.condition) Rewrite(join.condition);
        return;
      }
      case duckdb::TableReferenceType::EXPRESSION_LIST:
        for (ParsedList& row : from->Cast<duckdb::ExpressionListRef>().values) {
          for (Parsed& value : row) Rewrite(value);
        }
        return;
      default:
        reads_other_tables |= from->type != duckdb::TableReferenceType::EMPTY_FROM;
    }
  }

  void Table(FromItem& from) {
    const auto& table = from->Cast<duckdb::BaseTableRef>();
    const bool is_bare = table.schema_name.empty();
    for (const auto& [name, outputs] : common_tables_ | std::views::reverse) {
      if (!is_bare || !EqualsIgnoreCase(name, table.table_name)) continue;
      outputs_[from.get()] = outputs;
      return;
    }
    const CatalogRelation* relation =
        FindRelation(is_bare ? kCatalogSchema : Lower(table.schema_name), Lower(table.table_name));
    if (relation == nullptr || table.at_clause || (!table.catalog_name.empty() && table.catalog_name != kWorkspace)) {
      reads_other_tables = true;
      return;
    }
    Read(from, *relation, is_bare ? "" : relation->schema);
  }

  void Read(FromItem& from, const CatalogRelation& relation, const std::string& schema) {
    auto call = duckdb::make_uniq<duckdb::TableFunctionRef>();
    call->function =
        Expanded(Formatted("{}({}, {})", kRelationFunction, QuoteString(schema), QuoteString(relation.name)), {});
    call->alias = from->alias.empty() ? relation.name : from->alias;
    call->column_name_alias = from->column_name_alias;
    from = std::move(call);
    // A bare name may yet turn out to be a table of the user's, which has other columns.
    if (!schema.empty()) outputs_[from.get()] = relation.columns;
    table_oids_[from->alias] = relation.oid;
    for (const CatalogColumn& column : relation.columns) column_types_.emplace(column.name, column.type);
    uses_catalog = true;
  }

  // In PostgreSQL any function can be a table, and its alias also names its one column.
  void TableFunction(FromItem& from) {
    Parsed& function = from->Cast<duckdb::TableFunctionRef>().function;
    if (function->GetExpressionClass() != ExpressionClass::FUNCTION) return;
    auto& call = function->Cast<duckdb::FunctionExpression>();
    const std::string name = call.function_name;
    if (name == "pg_get_keywords") return Read(from, *FindRelation(kCatalogSchema, name), kCatalogSchema);
    constexpr std::array kOfValues = {kCallFunction,         "current_database",       "current_schema",
                                      "generate_subscripts", "pg_partition_ancestors", "string_to_array"};
    constexpr std::array kOfRows = {"_pg_expandarray", "pg_available_extensions", "pg_options_to_table",
                                    "pg_partition_tree"};
    const bool has_one_column =
        name == "generate_series" || name == "unnest" || std::ranges::count(kOfValues, name) > 0;
    const bool is_scalar = std::ranges::count(kOfValues, name) + std::ranges::count(kOfRows, name) > 0;
    reads_other_tables |= !is_scalar && !has_one_column;
    if (from->alias.empty()) from->alias = ColumnNameOf(call);
    if (has_one_column && from->column_name_alias.empty()) from->column_name_alias = {from->alias};
    if (!is_scalar) {
      for (Parsed& argument : call.children) Rewrite(argument);
      return;
    }
    Rewrite(function);
    auto query = duckdb::CreateViewInfo::ParseSelect(has_one_column ? "SELECT _row FROM (SELECT 1)"
                                                                    : "SELECT _row.* FROM (SELECT 1)");
    const FromItem& inner = query->node->Cast<duckdb::SelectNode>().from_table;
    function->SetAlias("_row");
    inner->Cast<duckdb::SubqueryRef>().subquery->node->Cast<duckdb::SelectNode>().select_list[0] = std::move(function);
    auto subquery = duckdb::make_uniq<duckdb::SubqueryRef>(std::move(query), from->alias);
    subquery->column_name_alias = from->column_name_alias;
    from = std::move(subquery);
  }

  static void MakeText(Parsed& expression, const std::string& type) {
    if (IsObjectType(type)) expression = CallOf(type + "out", *expression);
    if (type.ends_with("vector")) expression = Expanded("array_to_string($1, ' ')", {expression.get()});
  }

  /// Returns its type in PostgreSQL, if that is known.
  std::string Rewrite(Parsed& expression) {
    const std::string alias = expression->GetAlias();
    const std::string type = RewriteByClass(expression);
    expression->SetAlias(alias);
    return type;
  }

  std::string RewriteByClass(Parsed& expression) {
    if (expression->GetExpressionClass() == ExpressionClass::COLUMN_REF) return Column(expression);
    std::vector<std::string> types;
    duckdb::ParsedExpressionIterator::EnumerateChildren(*expression,
                                                        [&](Parsed& child) { types.push_back(Rewrite(child)); });
    switch (expression->GetExpressionClass()) {
      case ExpressionClass::CAST:
        return Cast(expression, types[0]);
      case ExpressionClass::FUNCTION:
        return Function(expression, types);
      case ExpressionClass::SUBQUERY:
        return Subquery(expression, types);
      case ExpressionClass::CASE:
        // That of the first THEN.
        return types[1] == "_oid" || IsObjectType(types[1]) ? types[1] : "";
      case ExpressionClass::COMPARISON:
        Comparison(expression->Cast<duckdb::ComparisonExpression>(), types);
        break;
      case ExpressionClass::COLLATE:
        // Text sorts by its bytes, as with "C".
        expression = std::move(expression->Cast<duckdb::CollateExpression>().child);
        return types[0];
      default:
        if (expression->GetExpressionType() == duckdb::ExpressionType::ARRAY_EXTRACT && types[0].ends_with("vector")) {
          Parsed& subscript = expression->Cast<duckdb::OperatorExpression>().children[1];
          subscript = Expanded("$1 + 1", {subscript.get()});
        }
    }
    return "";
  }

  std::string Column(Parsed& expression) const {
    auto& parts = expression->Cast<duckdb::ColumnRefExpression>().column_names;
    if (parts.size() == 3 && FindRelation(parts[0], parts[1]) != nullptr) parts.erase(parts.begin());
    if (parts.size() == 2 && parts[1] == "tableoid" && table_oids_.contains(parts[0])) {
      expression = Expanded(Formatted("{}::INTEGER", table_oids_.at(parts[0])), {});
      return "oid";
    }
    const auto type = column_types_.find(parts.back());
    return type == column_types_.end() ? "" : type->second;
  }

  std::string Cast(Parsed& expression, const std::string& source) {
    constexpr std::array kTexts = {"name", "sql_identifier", "character_data", "yes_or_no", "varchar"};
    Parsed& operand = expression->Cast<duckdb::CastExpression>().child;
    const std::string target = TargetOf(expression->Cast<duckdb::CastExpression>());
    if (IsObjectType(target)) {
      expression = CallOf(target + "in", *operand);
    } else if (target == "regproc" || target == "regprocedure" || target == "regoper" || target == "regoperator") {
      expression = CallOf("regprocin", *operand);
    } else if (std::ranges::count(kTexts, target) > 0) {
      MakeText(operand, source);
      expression = Expanded("$1::VARCHAR", {operand.get()});
    } else if (target == "name[]") {
      expression = Expanded("$1::VARCHAR[]", {operand.get()});
    } else if (target == "cardinal_number" || target == "xid") {
      expression = Expanded("$1::INTEGER", {operand.get()});
    } else if (target.starts_with(kPostgresOidAlias)) {
      expression = Expanded(target.ends_with(']') ? "$1::BIGINT[]" : "$1::BIGINT", {operand.get()});
      return target.ends_with(']') ? "_oid" : kPostgresOidAlias;
    } else {
      return source.ends_with("vector") && target.ends_with(']') ? source : "";
    }
    uses_catalog |= target != "varchar";
    return IsObjectType(target) ? target : "";
  }

  static std::string Function(Parsed& expression, const std::vector<std::string>& types) {
    auto& call = expression->Cast<duckdb::FunctionExpression>();
    const std::string name = call.function_name;
    if (name == kCallFunction) {
      const std::string called = ColumnNameOf(call);
      return called.starts_with("to_") && IsObjectType(called.substr(3)) ? called.substr(3) : "";
    }
    if (name == "format" && !call.children.empty() &&
        StringConstant(*call.children[0]).value_or("").find('%') != std::string::npos) {
      call.function_name = kCallFunction;
      call.children.insert(call.children.begin(), duckdb::make_uniq<duckdb::ConstantExpression>("text_format"));
      for (size_t i = 1; i < call.children.size(); ++i) MakeText(call.children[i], types[i - 1]);
      return "";
    }
    if (name == "array_agg" && !types.empty() && types.front() == "oid") return "_oid";
    if (name == "json_agg" || name == "jsonb_agg") {
      call.function_name = "list";
      expression = Expanded("to_json($1)", {&call});
      return "";
    }
    if (name == "json_build_object" || name == "jsonb_build_object") call.function_name = "json_object";
    if (name == "json_build_array" || name == "jsonb_build_array") call.function_name = "json_array";
    if (name == "||" || name == "concat") {
      for (size_t i = 0; i < call.children.size(); ++i)
        MakeText(call.children[i], IsObjectType(types[i]) ? types[i] : "");
    }
    const char* pattern = !call.children.empty() && types[0].ends_with("vector") ? FindVectorExpansion(name) : nullptr;
    if (pattern == nullptr) pattern = FindExpansion(name, call.children.size());
    if (pattern == nullptr) return "";
    std::vector<const ParsedExpression*> arguments;
    for (const Parsed& child : call.children) arguments.push_back(child.get());
    expression = Expanded(pattern, arguments);
    return "";
  }

  std::string Subquery(Parsed& expression, const std::vector<std::string>& types) {
    auto& subquery = expression->Cast<duckdb::SubqueryExpression>();
    const Outputs outputs = Query(*subquery.subquery->node);
    if (subquery.subquery_type == duckdb::SubqueryType::SCALAR) return outputs.empty() ? "" : outputs[0].type;
    if (subquery.subquery_type == duckdb::SubqueryType::ANY) AnyOfArray(expression, types);
    return "";
  }

  // DuckDB's parser makes a subquery of `= ANY(array)`, which the condition of an outer join cannot have.
  static void AnyOfArray(Parsed& expression, const std::vector<std::string>& types) {
    const auto& subquery = expression->Cast<duckdb::SubqueryExpression>();
    const duckdb::QueryNode& node = *subquery.subquery->node;
    if (node.type != duckdb::QueryNodeType::SELECT_NODE ||
        subquery.comparison_type != duckdb::ExpressionType::COMPARE_EQUAL)
      return;
    const auto& select = node.Cast<duckdb::SelectNode>();
    const ParsedExpression& item = *select.select_list.at(0);
    if (select.from_table->type != duckdb::TableReferenceType::EMPTY_FROM || select.where_clause ||
        !select.modifiers.empty() || item.GetExpressionClass() != ExpressionClass::FUNCTION) {
      return;
    }
    const auto& call = item.Cast<duckdb::FunctionExpression>();
    if (call.function_name != "unnest" || call.children.size() != 1) return;
    const bool takes_type = call.children[0]->GetExpressionClass() == ExpressionClass::PARAMETER && !types[0].empty();
    const std::string cast = takes_type ? Formatted("::{}[]", HeldAs(types[0]).ToString()) : "";
    expression = Expanded(Formatted("list_contains($1{}, $2)", cast), {call.children[0].get(), subquery.child.get()});
  }

  static void Comparison(duckdb::ComparisonExpression& comparison, const std::vector<std::string>& types) {
    const auto text = StringConstant(*comparison.right);
    if (!text) return;
    if (types[0].ends_with("vector")) MakeText(comparison.left, types[0]);
    if (IsObjectType(types[0])) comparison.right = CallOf(types[0] + "in", *comparison.right);
  }

  std::vector<std::pair<std::string, Outputs>> common_tables_;
  std::map<std::string, std::string> column_types_;
  std::map<const duckdb::TableRef*, Outputs> outputs_;
  /// By alias.
  std::map<std::string, Oid> table_oids_;
};

/// Puts the word at which parsing failed in quotes, if PostgreSQL would have taken it for a name, as it takes an alias
/// without AS. False if not.
bool QuoteKeywordAt(const duckdb::ErrorData& error, std::string& query) {
  const auto position = error.ExtraInfo().find("position");
  if (position == error.ExtraInfo().end()) return false;
  for (const Token& token : Lex(query)) {
    if (token.kind != TokenKind::kWord || std::to_string(token.begin) != position->second) continue;
    if (QuoteIfNeeded(token.text) != token.text && !IsReservedOnlyByDuckDb(token.text)) return false;
    query.replace(token.begin, token.end - token.begin, QuoteName(token.text));
    return true;
  }
  return false;
}

/// Null unless it is one query.
duckdb::unique_ptr<duckdb::QueryNode> ParseQuery(std::string query) {
  constexpr int kMostKeywords = 16;
  duckdb::ParserOptions options;
  options.integer_division = true;
  for (int quoted = 0; quoted <= kMostKeywords; ++quoted) {
    try {
      duckdb::Parser parser(options);
      parser.ParseQuery(query);
      if (parser.statements.size() != 1 || parser.statements[0]->type != duckdb::StatementType::SELECT_STATEMENT) break;
      return std::move(parser.statements[0]->Cast<duckdb::SelectStatement>().node);
    } catch (const duckdb::Exception& error) {
      if (!QuoteKeywordAt(duckdb::ErrorData(error), query)) break;
    }
  }
  return nullptr;
}

}  // namespace

std::optional<std::string> RewriteCatalogQuery(const std::string& query, Sign sign) {
  const auto node = ParseQuery(query);
  if (!node) return std::nullopt;
  QueryRewriter rewriter;
  rewriter.Query(*node, true);
  const bool is_of_catalog =
      rewriter.uses_catalog || sign == Sign::kSure || (sign == Sign::kFunction && !rewriter.reads_other_tables);
  return is_of_catalog ? std::optional(node->ToString()) : std::nullopt;
}

}  // namespace moulin::sql::pg
