#include "sql/access/statement_checks.h"

#include <duckdb.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/statement/alter_statement.hpp>
#include <duckdb/parser/statement/create_statement.hpp>
#include <duckdb/parser/statement/delete_statement.hpp>
#include <duckdb/parser/statement/drop_statement.hpp>
#include <duckdb/parser/statement/explain_statement.hpp>
#include <duckdb/parser/statement/multi_statement.hpp>
#include <duckdb/parser/statement/prepare_statement.hpp>
#include <duckdb/parser/statement/set_statement.hpp>
#include <duckdb/parser/statement/update_statement.hpp>

#include "common/text/text.h"
#include "sql/access/confinement.h"

namespace moulin::sql {
namespace {

using duckdb::CatalogType;
using duckdb::StatementType;

/// What a session may have for itself. Not macros: one could stand in for a function while a column's default is
/// checked, and be gone when the default is run.
bool IsSessionObject(CatalogType type) {
  return type == CatalogType::TABLE_ENTRY || type == CatalogType::VIEW_ENTRY || type == CatalogType::TYPE_ENTRY ||
         type == CatalogType::SEQUENCE_ENTRY;
}

bool IsSessionSetting(const duckdb::SetStatement& set) {
  if (set.scope == duckdb::SetScope::VARIABLE) return true;
  const std::string name = Lower(set.name);
  return set.scope != duckdb::SetScope::GLOBAL &&
         (name == "timezone" || name == "calendar" || name == "schema" || name == "search_path");
}

void Check(const SessionRights& rights, const duckdb::SQLStatement& statement) {
  std::string what = duckdb::StatementTypeToString(statement.type);
  bool allowed = false;
  switch (statement.type) {
    case StatementType::SELECT_STATEMENT:
    case StatementType::EXECUTE_STATEMENT:
      return;
    case StatementType::EXPLAIN_STATEMENT:
      return Check(rights, *statement.Cast<duckdb::ExplainStatement>().stmt);
    case StatementType::PREPARE_STATEMENT:
      return Check(rights, *statement.Cast<duckdb::PrepareStatement>().statement);
    case StatementType::MULTI_STATEMENT: {
      // A PIVOT first makes temporary types, which even a reader may.
      const auto& parts = statement.Cast<duckdb::MultiStatement>().statements;
      for (const auto& part : parts) Check(&part == &parts.back() ? rights : SessionRights{rights.confined}, *part);
      return;
    }
    case StatementType::SET_STATEMENT: {
      const auto& set = statement.Cast<duckdb::SetStatement>();
      if (!IsSessionSetting(set)) RefuseIfConfined(rights, "changing the server's setting " + OnOneLine(set.name));
      return;
    }
    case StatementType::INSERT_STATEMENT:
    case StatementType::UPDATE_STATEMENT:
    case StatementType::DELETE_STATEMENT:
    case StatementType::MERGE_INTO_STATEMENT:
    case StatementType::CALL_STATEMENT:
      allowed = true;
      break;
    case StatementType::CREATE_STATEMENT: {
      // All else would be in a catalog that every session shares.
      const duckdb::CreateInfo& info = *statement.Cast<duckdb::CreateStatement>().info;
      allowed = info.temporary && IsSessionObject(info.type);
      what = "this CREATE";
      break;
    }
    case StatementType::DROP_STATEMENT: {
      const CatalogType type = statement.Cast<duckdb::DropStatement>().info->type;
      if (type == CatalogType::PREPARED_STATEMENT) return;
      allowed = IsSessionObject(type);
      what = "this DROP";
      break;
    }
    case StatementType::ALTER_STATEMENT: {
      const duckdb::AlterType type = statement.Cast<duckdb::AlterStatement>().info->type;
      allowed = type == duckdb::AlterType::ALTER_TABLE || type == duckdb::AlterType::ALTER_VIEW;
      what = "this ALTER";
      break;
    }
    default:
      break;
  }
  if (!allowed) RefuseIfConfined(rights, what);
  rights.CheckWrite(what);
}

/// Whether it surely reads no column. `a.f()` may be `f(a)`, and a star or a subquery names none.
bool ReadsNoColumn(const duckdb::ParsedExpression& value) {
  using enum duckdb::ExpressionClass;
  constexpr std::array kPlain = {CONSTANT, PARAMETER, DEFAULT, CAST, OPERATOR, COMPARISON, CONJUNCTION, CASE};
  bool is_plain = value.GetExpressionClass() == FUNCTION ? value.Cast<duckdb::FunctionExpression>().schema.empty()
                                                         : std::ranges::count(kPlain, value.GetExpressionClass()) > 0;
  duckdb::ParsedExpressionIterator::EnumerateChildren(
      value, [&](const duckdb::ParsedExpression& child) { is_plain = is_plain && ReadsNoColumn(child); });
  return is_plain;
}

}  // namespace

void CheckOwnStatement(const SessionRights& rights, Right needed, const std::string& phrase) {
  if (needed == Right::kLocal) RefuseIfConfined(rights, phrase);
  if (needed == Right::kLocal || needed == Right::kAdmin || needed == Right::kWrite) rights.CheckWrite(phrase);
}

void CheckDuckDbStatements(StatementState& state, duckdb::ClientContext& context, const std::string& sql) {
  const SessionRights& rights = state.rights;
  if (!rights.confined && !rights.read_only && !rights.promised_to_read) return;
  duckdb::Parser parser(context.GetParserOptions());
  try {
    parser.ParseQuery(sql);
  } catch (const duckdb::Exception& error) {
    duckdb::ErrorData located(error);
    context.ProcessError(located, sql);
    located.Throw();
  }
  for (const auto& statement : parser.statements) {
    Check(rights, *statement);
    if (statement->type == StatementType::CREATE_STATEMENT && rights.role != kAdmin && !state.GrantsToBind().HasAny())
      throw ForbiddenError("permission denied: a temporary object is for a user who has some grant");
  }
}

bool WritesBlindly(const duckdb::SQLStatement& statement) {
  const auto is_plain = [](const auto& write) { return write.returning_list.empty() && write.cte_map.map.empty(); };
  if (statement.type == StatementType::DELETE_STATEMENT) {
    const auto& remove = statement.Cast<duckdb::DeleteStatement>();
    return is_plain(remove) && !remove.condition && remove.using_clauses.empty();
  }
  if (statement.type != StatementType::UPDATE_STATEMENT) return false;
  const auto& update = statement.Cast<duckdb::UpdateStatement>();
  return is_plain(update) && !update.from_table && !update.set_info->condition &&
         std::ranges::all_of(update.set_info->expressions, [](const auto& value) { return ReadsNoColumn(*value); });
}

}  // namespace moulin::sql
