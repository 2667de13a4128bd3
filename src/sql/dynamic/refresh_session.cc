#include "sql/dynamic/refresh_session.h"

#include <duckdb/catalog/catalog_entry/view_catalog_entry.hpp>
#include <duckdb/main/client_config.hpp>
#include <duckdb/parser/statement/logical_plan_statement.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/planner.hpp>

#include "common/scope_exit.h"
#include "sql/context/context.h"
#include "sql/context/kept_settings.h"
#include "sql/duckdb/plan_limits.h"
#include "sql/duckdb/scan_function.h"
#include "sql/duckdb/targets.h"
#include "sql/dynamic/direct_result.h"

namespace moulin::sql {
namespace {

void NoteTables(const duckdb::LogicalOperator& op, dynamic::BoundPlan& query) {
  const Relation* relation = ScannedBy(op);
  if (relation != nullptr && relation->table) query.tables[op.Cast<duckdb::LogicalGet>().table_index] = relation->table;
  for (const auto& child : op.children) NoteTables(*child, query);
}

class RefreshSession final : public dynamic::QuerySession {
 public:
  RefreshSession(const table::Lake& lake, const dynamic::Declaration& declared)
      : context_(lake, {.confined = declared.confined, .roots = declared.roots, .role = declared.role}) {
    duckdb::ClientConfig::GetConfig(context_.DuckDb()).enable_progress_bar = false;
    SetSearchPath(context_.DuckDb(), declared.search_path);
    RestoreSettings(context_, declared.settings, declared.time_zone);
  }

  void Within(table::Transaction& transaction, const Pin& pin, const std::function<void()>& work) override {
    context_.Within(transaction, [&] {
      context_.State().pin = pin;
      try {
        // Binding looks functions up, which takes a transaction of DuckDB's. It ends with the connection.
        DuckDb().transaction.SetAutoCommit(false);
        work();
      } catch (const duckdb::Exception& error) {
        context_.Throw(error);
      }
    });
  }

  duckdb::ClientContext& DuckDb() override { return context_.DuckDb(); }

  dynamic::BoundPlan Bind(const std::string& sql) override {
    auto statement = context_.ParseOne(sql);
    if (!statement->named_param_map.empty())
      throw InputError("a dynamic table's query takes no parameters; write its values in it");
    StatementState& state = context_.State();
    state.unstable_call.clear();
    duckdb::Planner planner(DuckDb());
    {
      // Otherwise a subquery over a list tells the outer rows apart by numbering them.
      bool& optimizes = duckdb::ClientConfig::GetConfig(DuckDb()).enable_optimizer;
      const ScopeExit restore([&optimizes, usual = std::exchange(optimizes, false)] { optimizes = usual; });
      planner.CreatePlan(std::move(statement));
    }
    CheckPlanSize(*planner.plan);
    dynamic::BoundPlan query{planner.binder, std::move(planner.plan), planner.names, planner.types};
    query.unstable_call = state.unstable_call;
    NoteTables(*query.plan, query);
    for (const auto& [key, entry] : state.entries) {
      if (!entry || entry->type != duckdb::CatalogType::VIEW_ENTRY) continue;
      query.views.push_back(
          context_.Objects().Get(catalog::ObjectKind::kView, {entry->ParentSchema().name, entry->name}));
    }
    return query;
  }

  void Run(const std::string& sql, const columnar::RowSink& rows) override { Send(context_.ParseOne(sql), rows); }

  void Run(duckdb::unique_ptr<duckdb::LogicalOperator> plan, const columnar::RowSink& rows) override {
    Send(duckdb::make_uniq<duckdb::LogicalPlanStatement>(std::move(plan)), rows);
  }

  duckdb::unique_ptr<duckdb::LogicalGet> ScanOf(duckdb::idx_t table_index, Scanned rows) override {
    auto relation = std::make_shared<Relation>("changes", rows.columns, rows.json, rows.estimated_rows);
    if (rows.view) {
      relation = ViewRelation(context_.Lake(), rows.view->table->Name(), *rows.view);
      relation->filters = std::move(rows.filters);
    } else {
      relation->plan = [parts = std::move(rows.parts)](const columnar::Projection& /*projection*/) {
        table::ScanPlan plan;
        for (const columnar::ScanPart& part : parts) plan.Add(part, plan.parts.size());
        return plan;
      };
    }
    duckdb::vector<duckdb::LogicalType> types;
    duckdb::vector<std::string> names;
    for (const iceberg::Field& column : relation->columns) {
      types.push_back(relation->TypeOf(column));
      names.push_back(column.name);
    }
    return duckdb::make_uniq<duckdb::LogicalGet>(table_index, ScanFunction(), BindScan(DuckDb(), relation, nullptr),
                                                 types, names, VirtualColumns(*relation));
  }

 private:
  void Send(duckdb::unique_ptr<duckdb::SQLStatement> statement, const columnar::RowSink& rows) {
    ParameterValues none;
    duckdb::get_result_collector_t& collector = duckdb::ClientConfig::GetConfig(DuckDb()).get_result_collector;
    collector = DirectResult(rows);
    const ScopeExit restore([&] { collector = nullptr; });
    context_.Lake().Engine().WithSpareThreads(
        [&] { context_.Send(std::move(statement), none, [](duckdb::BaseQueryResult& /*result*/) {}, rows); });
  }

  Context context_;
};

}  // namespace

std::unique_ptr<dynamic::QuerySession> OpenRefreshSession(const table::Lake& lake,
                                                          const dynamic::Declaration& declared) {
  return std::make_unique<RefreshSession>(lake, declared);
}

}  // namespace moulin::sql
