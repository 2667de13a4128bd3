#include "sql/postgres/catalog.h"

#include <duckdb/catalog/default/default_functions.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>

#include "common/text/text.h"
#include "sql/postgres/arrays.h"
#include "sql/postgres/functions.h"
#include "sql/postgres/names.h"
#include "sql/postgres/relations.h"
#include "sql/state/lookup_lock.h"
#include "sql/state/statement_state.h"

namespace moulin::sql {
namespace {

using duckdb::ClientContext;
using duckdb::LogicalType;
using duckdb::unique_ptr;

/// The relation or the function that a call names.
template <typename Target>
struct BoundTo final : duckdb::FunctionData {
  explicit BoundTo(const Target& named) : target(named) {}
  unique_ptr<FunctionData> Copy() const override { return duckdb::make_uniq<BoundTo>(target); }
  bool Equals(const FunctionData& other) const override { return &other.Cast<BoundTo>().target == &target; }
  bool SupportStatementCache() const override { return false; }

  const Target& target;
};

/// Runs our code under DuckDB.
template <typename Work>
auto WithContents(ClientContext& context, const Work& work) {
  const auto lock = LockLookups(context);
  return StatementState::Of(context).Guarded([&] { return work(pg::Contents::Of(context)); });
}

void NoteSessionCall(ClientContext& context, const std::string& name) {
  const auto lock = LockLookups(context);
  StatementState& state = StatementState::Of(context);
  if (name != "current_user" && name != "session_user") state.Guarded([&] { BindScope::RefuseInStoredSql(name); });
  state.unstable_call = name;
}

/// A table or view of the user's with the same bare name.
unique_ptr<duckdb::TableRef> FindUsersOwn(ClientContext& context, duckdb::TableFunctionBindInput& input) {
  if (!input.inputs[0].ToString().empty()) return nullptr;
  auto table = duckdb::make_uniq<duckdb::BaseTableRef>();
  table->table_name = input.inputs[1].ToString();
  const auto entry = duckdb::Catalog::GetEntry(context, INVALID_CATALOG, INVALID_SCHEMA,
                                               {duckdb::CatalogType::TABLE_ENTRY, table->table_name},
                                               duckdb::OnEntryNotFound::RETURN_NULL);
  if (!entry || entry->internal) return nullptr;
  return table;
}

unique_ptr<duckdb::TableRef> FindReplacement(ClientContext& context, duckdb::TableFunctionBindInput& input) {
  if (auto own = FindUsersOwn(context, input)) return own;
  if (input.inputs[1].ToString() != pg::kTimeZones) return nullptr;
  auto call = duckdb::make_uniq<duckdb::TableFunctionRef>();
  call->function = duckdb::make_uniq<duckdb::FunctionExpression>(
      pg::kTimeZones, duckdb::vector<unique_ptr<duckdb::ParsedExpression>>());
  return call;
}

unique_ptr<duckdb::FunctionData> BindRelation(ClientContext& context, duckdb::TableFunctionBindInput& input,
                                              duckdb::vector<LogicalType>& types, duckdb::vector<std::string>& names) {
  const std::string schema = input.inputs[0].ToString();
  const auto* relation = pg::FindRelation(schema.empty() ? pg::kCatalogSchema : schema, input.inputs[1].ToString());
  if (relation == nullptr) throw duckdb::BinderException("%s is Moulin's own; name a table", pg::kRelationFunction);
  for (const pg::CatalogColumn& column : relation->columns) {
    names.push_back(column.name);
    types.push_back(pg::HeldAs(column.type));
  }
  NoteSessionCall(context, pg::kRelationFunction);
  return duckdb::make_uniq<BoundTo<pg::CatalogRelation>>(*relation);
}

struct RelationScan final : duckdb::GlobalTableFunctionState {
  /// Null for the column that DuckDB asks for when it only counts rows.
  std::vector<const pg::CatalogColumn*> columns;
  pg::CatalogRows rows;
  size_t done = 0;
};

unique_ptr<duckdb::GlobalTableFunctionState> StartScan(ClientContext& context, duckdb::TableFunctionInitInput& input) {
  const pg::CatalogRelation& relation = input.bind_data->Cast<BoundTo<pg::CatalogRelation>>().target;
  auto scan = duckdb::make_uniq<RelationScan>();
  for (const duckdb::column_t id : input.column_ids)
    scan->columns.push_back(id < relation.columns.size() ? &relation.columns[id] : nullptr);
  if (relation.fill != nullptr)
    WithContents(context, [&](pg::Contents& contents) { relation.fill(contents, scan->rows); });
  return scan;
}

/// Most values are numbers of another width, for which DuckDB's cast of a single value is slow.
void PutValue(duckdb::Vector& column, size_t row, const duckdb::Value& value) {
  const bool is_number = !value.IsNull() && value.type().id() == duckdb::LogicalTypeId::BIGINT;
  column.SetValue(row, is_number && column.GetType().IsIntegral()
                           ? duckdb::Value::Numeric(column.GetType(), value.GetValue<int64_t>())
                           : value);
}

void ScanRows(ClientContext& /*context*/, duckdb::TableFunctionInput& input, duckdb::DataChunk& batch) {
  auto& scan = input.global_state->Cast<RelationScan>();
  const size_t count = std::min<size_t>(scan.rows.size() - scan.done, STANDARD_VECTOR_SIZE);
  for (size_t i = 0; i < scan.columns.size(); ++i) {
    const pg::CatalogColumn column = scan.columns[i] != nullptr ? *scan.columns[i] : pg::CatalogColumn();
    const duckdb::Value usual = column.usual.DefaultCastAs(batch.data[i].GetType());
    for (size_t row = 0; row < count; ++row) {
      const auto& values = scan.rows[scan.done + row];
      const auto given = std::ranges::find(values, column.name, &pg::NamedValue::column);
      PutValue(batch.data[i], row, given != values.end() ? given->value : usual);
    }
  }
  scan.done += count;
  batch.SetCardinality(count);
}

unique_ptr<duckdb::FunctionData> BindCall(ClientContext& context, duckdb::ScalarFunction& bound,
                                          duckdb::vector<unique_ptr<duckdb::Expression>>& arguments) {
  const bool is_named = arguments[0]->GetExpressionClass() == duckdb::ExpressionClass::BOUND_CONSTANT;
  const std::string name = is_named ? arguments[0]->Cast<duckdb::BoundConstantExpression>().value.ToString() : "";
  const pg::CatalogFunction* function = pg::FindFunction(name);
  if (function == nullptr) throw duckdb::BinderException("%s is Moulin's own", pg::kCallFunction);
  const size_t count = arguments.size() - 1;
  if (count < function->least_arguments || count > function->arguments.size())
    throw duckdb::BinderException("%s() does not take %s", name, Counted(static_cast<int64_t>(count), "argument"));
  static const std::map<char, const char*> kTypes = {{'t', "text"}, {'i', "int8"}, {'b', "bool"}, {'f', "float8"}};
  for (size_t i = 0; i < count; ++i) {
    const LogicalType& given = arguments[i + 1]->return_type;
    bound.arguments.resize(i + 2);
    bound.arguments.back() =
        given.id() == duckdb::LogicalTypeId::UNKNOWN ? pg::HeldAs(kTypes.at(function->arguments[i])) : given;
  }
  bound.SetReturnType(pg::HeldAs(function->type));
  if (function->has_effect) bound.stability = duckdb::FunctionStability::VOLATILE;
  NoteSessionCall(context, name);
  return duckdb::make_uniq<BoundTo<pg::CatalogFunction>>(*function);
}

void RunCall(duckdb::DataChunk& arguments, duckdb::ExpressionState& state, duckdb::Vector& result) {
  const pg::CatalogFunction& function =
      state.expr.Cast<duckdb::BoundFunctionExpression>().bind_info->Cast<BoundTo<pg::CatalogFunction>>().target;
  WithContents(state.GetContext(), [&](pg::Contents& contents) {
    for (size_t row = 0; row < arguments.size(); ++row) {
      pg::FunctionCall call{contents};
      bool has_null = false;
      for (size_t i = 1; i < arguments.ColumnCount(); ++i) {
        const duckdb::Value value = arguments.GetValue(i, row);
        has_null |= value.IsNull();
        call.arguments.push_back(value.IsNull() ? std::nullopt : std::optional(value.ToString()));
      }
      PutValue(result, row, has_null && !function.takes_null ? duckdb::Value() : function.run(call));
    }
  });
  if (arguments.size() == 1) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

void RegisterAlias(duckdb::ExtensionLoader& loader, const char* alias, const LogicalType& plain) {
  LogicalType type(plain.id());
  type.SetAlias(alias);
  loader.RegisterType(alias, type);
  loader.RegisterCastFunction(type, plain, duckdb::DefaultCasts::ReinterpretCast, 1);
  loader.RegisterCastFunction(plain, type, duckdb::DefaultCasts::ReinterpretCast);
}

}  // namespace

void RegisterPostgresCatalog(duckdb::DatabaseInstance& database) {
  duckdb::ExtensionLoader loader(database, kWorkspace);
  duckdb::TableFunction relation(pg::kRelationFunction, {LogicalType::VARCHAR, LogicalType::VARCHAR}, ScanRows,
                                 BindRelation, StartScan);
  relation.bind_replace = FindReplacement;
  relation.projection_pushdown = true;
  loader.RegisterFunction(relation);

  duckdb::ScalarFunction call(pg::kCallFunction, {LogicalType::VARCHAR}, LogicalType::ANY, RunCall, BindCall);
  call.varargs = LogicalType::ANY;
  call.null_handling = duckdb::FunctionNullHandling::SPECIAL_HANDLING;
  call.stability = duckdb::FunctionStability::CONSISTENT_WITHIN_QUERY;
  call.errors = duckdb::FunctionErrors::CAN_THROW_RUNTIME_ERROR;
  loader.RegisterFunction(call);

  // These come before DuckDB's own, which know of no users.
  for (const auto& [name, function] :
       {std::pair("current_user", "current_user"), std::pair("current_role", "current_user"),
        std::pair("session_user", "session_user")}) {
    const std::string body = Formatted("system.main.{}('{}')", pg::kCallFunction, function);
    loader.RegisterFunction(
        *duckdb::DefaultFunctionGenerator::CreateInternalMacroInfo({DEFAULT_SCHEMA, name, {}, {}, body.c_str()}));
  }

  RegisterAlias(loader, kPostgresCharAlias, LogicalType::VARCHAR);
  RegisterAlias(loader, kPostgresOidAlias, LogicalType::BIGINT);
  RegisterAlias(loader, kPostgresInt2VectorAlias, LogicalType::VARCHAR);
  RegisterArrayCast(database);
}

}  // namespace moulin::sql
