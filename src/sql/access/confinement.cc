#include "sql/access/confinement.h"

#include <duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/view_catalog_entry.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/parsed_data/create_view_info.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <set>

#include "common/format.h"
#include "common/text/text.h"

namespace moulin::sql {
namespace {

using duckdb::CatalogType;
using duckdb::ClientContext;
using duckdb::LogicalType;
using duckdb::unique_ptr;

constexpr const char* kConfinedFunction = "lake_confined";

const SessionRights& RightsToBind(ClientContext& context) { return StatementState::Of(context).RightsToBind(); }

bool IsHarmlessTableFunction(const std::string& name) {
  static const std::set<std::string> kNames = {
      // Ours, which check the grants on what they read, and the roots of a volume.
      "directory", "lake_information_schema", "lake_pg_catalog", "lake_view", "lake_scan", "lake_source_rows",
      "lake_volume", "load_errors", "load_history", "read_stream", "table_changes", kConfinedFunction,
      // Rows that are made of their arguments. What query() is given is bound under these same rules.
      "generate_series", "json_each", "json_tree", "query", "query_table", "range", "repeat", "repeat_row", "summary",
      "test_all_types", "unnest",
      // What information_schema, SHOW and DESCRIBE are made of.
      "duckdb_columns", "duckdb_constraints", "duckdb_databases", "duckdb_dependencies", "duckdb_functions",
      "duckdb_indexes", "duckdb_keywords", "duckdb_prepared_statements", "duckdb_schemas", "duckdb_sequences",
      "duckdb_tables", "duckdb_types", "duckdb_variables", "duckdb_views", "icu_calendar_names", "pg_timezone_names",
      "pragma_collations", "pragma_show", "pragma_table_info", "pragma_version"};
  return kNames.contains(name);
}

/// DuckDB's other scalar functions work on their arguments alone.
constexpr auto kScalarsThatReachOut = std::to_array<const char*>({
    "current_setting",       // Settings hold paths, and a proxy's password.
    "json_deserialize_sql",  // Trusts the structures that it is given.
    "json_serialize_plan",   // Binds any statement, and binding COPY or EXPORT touches files.
    "txid_current",          // Fails inside DuckDB, with a trace of the stack.
    "write_log",
});

void Refuse(ClientContext& context, const std::string& what) {
  StatementState::Of(context).Guarded([&] { RefuseIfConfined(RightsToBind(context), what); });
}

// DuckDB calls these two hooks on the way to binding a call, and goes on as usual when they return null.

unique_ptr<duckdb::LogicalOperator> GuardTableFunction(ClientContext& context, duckdb::TableFunctionBindInput& input,
                                                       duckdb::idx_t /*index*/,
                                                       duckdb::vector<std::string>& /*names*/) {
  Refuse(context, input.table_function.name + "()");
  return nullptr;
}

template <size_t Place>
unique_ptr<duckdb::Expression> GuardScalarFunction(duckdb::FunctionBindExpressionInput& input) {
  Refuse(input.context, Formatted("{}()", kScalarsThatReachOut.at(Place)));
  return nullptr;
}

/// The statement that uses stored SQL may hold secrets.
unique_ptr<duckdb::Expression> GuardCurrentQuery(duckdb::FunctionBindExpressionInput& input) {
  StatementState::Of(input.context).Guarded([] { BindScope::RefuseInStoredSql("current_query"); });
  return nullptr;
}

template <size_t... Places>
void GuardScalarFunctions(duckdb::ExtensionLoader& loader, std::index_sequence<Places...> /*places*/) {
  for (const auto& [name, guard] : {std::pair(kScalarsThatReachOut.at(Places), &GuardScalarFunction<Places>)...}) {
    for (auto& function : loader.GetFunction(name).functions.functions) function.SetBindExpressionCallback(guard);
  }
}

/// Ends the search for a table before DuckDB tries its name as a file's, which would tell whether there is one.
unique_ptr<duckdb::TableRef> NoFileAsTable(ClientContext& context, duckdb::ReplacementScanInput& input,
                                           duckdb::optional_ptr<duckdb::ReplacementScanData> /*data*/) {
  if (!RightsToBind(context).confined) return nullptr;
  if ((input.catalog_name + input.schema_name + input.table_name).find_first_of("./") == std::string::npos) {
    // This fails as DuckDB would have, with its suggestions.
    duckdb::Catalog::GetEntry(context, input.catalog_name, input.schema_name,
                              {CatalogType::TABLE_ENTRY, input.table_name}, duckdb::OnEntryNotFound::THROW_EXCEPTION);
    // The session knows the name, but not the view in which it stands.
    throw InputError(sql_state::kNoTable,
                     "a view reads {}, which is not in the view's database; name its database there", input.table_name);
  }
  Refuse(context, "reading a file as a table");
  return nullptr;
}

/// lake_confined(query, roots)
unique_ptr<duckdb::LogicalOperator> BindConfined(ClientContext& context, duckdb::TableFunctionBindInput& input,
                                                 duckdb::idx_t index, duckdb::vector<std::string>& names) {
  if (input.inputs[0].IsNull() || input.inputs[1].IsNull()) throw InputError("{} is Moulin's own", kConfinedFunction);
  SessionRights rights = RightsToBind(context);
  // A confined session keeps its own roots, or it could grant itself others.
  if (!std::exchange(rights.confined, true)) {
    rights.roots.clear();
    for (const duckdb::Value& root : duckdb::ListValue::GetChildren(input.inputs[1]))
      rights.roots.push_back(root.ToString());
  }
  const BindScope scope(std::move(rights));
  const auto binder = duckdb::Binder::CreateBinder(context, input.binder, duckdb::BinderType::VIEW_BINDER);
  return BindInnerQuery(*binder, input.inputs[0].ToString(), index, names);
}

/// information_schema.columns binds each of DuckDB's views whose columns are not yet known, and these two would refuse.
void LearnColumnsOfGuardedViews(ClientContext& context) {
  context.RunFunctionInTransaction([&] {
    for (const auto& [schema, name] : {std::pair("main", "duckdb_logs"), std::pair("pg_catalog", "pg_settings")}) {
      duckdb::Catalog::GetEntry<duckdb::ViewCatalogEntry>(context, SYSTEM_CATALOG, schema, name).BindView(context);
    }
  });
}

}  // namespace

void GuardFunctions(ClientContext& context) {
  LearnColumnsOfGuardedViews(context);
  duckdb::DatabaseInstance& database = *context.db;
  duckdb::ExtensionLoader loader(database, kWorkspace);
  duckdb::TableFunction confined(kConfinedFunction, {LogicalType::VARCHAR, LogicalType::LIST(LogicalType::VARCHAR)},
                                 nullptr);
  confined.bind_operator = BindConfined;
  loader.RegisterFunction(confined);

  loader.GetTableFunction(kConfinedFunction)
      .ParentSchema()
      .Scan(CatalogType::TABLE_FUNCTION_ENTRY, [](duckdb::CatalogEntry& entry) {
        if (entry.type != CatalogType::TABLE_FUNCTION_ENTRY || IsHarmlessTableFunction(entry.name)) return;
        for (auto& function : entry.Cast<duckdb::TableFunctionCatalogEntry>().functions.functions)
          function.bind_operator = GuardTableFunction;
      });
  GuardScalarFunctions(loader, std::make_index_sequence<kScalarsThatReachOut.size()>());
  for (auto& function : loader.GetFunction("current_query").functions.functions)
    function.SetBindExpressionCallback(GuardCurrentQuery);
  // After our own, which is the first.
  auto& scans = duckdb::DBConfig::GetConfig(database).replacement_scans;
  scans.emplace(scans.begin() + 1, NoFileAsTable);
}

std::string ConfinedQuery(const SessionRights& rights, const std::string& query) {
  if (!rights.confined) return query;
  std::vector<std::string> roots;
  std::ranges::transform(rights.roots, std::back_inserter(roots), QuoteString);
  return Formatted("FROM system.main.{}({}, [{}]::VARCHAR[])", kConfinedFunction, QuoteString(query),
                   Join(roots, ", "));
}

unique_ptr<duckdb::LogicalOperator> BindInnerQuery(duckdb::Binder& binder, const std::string& query,
                                                   duckdb::idx_t index, duckdb::vector<std::string>& names) {
  binder.SetCanContainNulls(true);
  duckdb::BoundStatement bound = binder.Bind(*duckdb::CreateViewInfo::ParseSelect(query)->node);

  const auto bindings = bound.plan->GetColumnBindings();
  duckdb::vector<unique_ptr<duckdb::Expression>> columns;
  for (size_t i = 0; i < bound.types.size(); ++i) {
    columns.push_back(duckdb::make_uniq<duckdb::BoundColumnRefExpression>(bound.names[i], bound.types[i], bindings[i]));
  }
  names = bound.names;
  duckdb::QueryResult::DeduplicateColumns(names);
  auto projection = duckdb::make_uniq<duckdb::LogicalProjection>(index, std::move(columns));
  projection->AddChild(std::move(bound.plan));
  return projection;
}

void RefuseIfConfined(const SessionRights& rights, std::string_view what) {
  if (!rights.confined) return;
  throw ForbiddenError("{} is not allowed in a remote client's SQL; it takes `moulin sql` on the lake itself", what);
}

void CheckVolume(StatementState& state, Privilege privilege, const catalog::Name& name,
                 const volume::FileChoice& choice) {
  const SessionRights& rights = state.RightsToBind();
  if (!rights.confined) return;
  table::Transaction& transaction = state.Transaction();
  const table::Lake& lake = transaction.GetLake();
  const catalog::ObjectRecord record = transaction.GetObjects().Get(catalog::ObjectKind::kVolume, name);
  state.GrantsToBind().Need(privilege, record);
  const volume::Volume volume = volume::Volume::From(record);
  rights.CheckUrl(lake, volume.location);
  if (!volume.IsLocal()) return;
  // Before they are looked for, so that an error does not tell what there is behind a link.
  std::vector<std::string> named = choice.files;
  named.push_back(choice.subdirectory);
  for (const std::string& path : named) rights.CheckUrl(lake, volume.location + "/" + path);
  for (const storage::ObjectInfo& file : ListFiles(lake, volume::GetVolume(transaction, name), choice))
    rights.CheckUrl(lake, file.url);
}

}  // namespace moulin::sql
