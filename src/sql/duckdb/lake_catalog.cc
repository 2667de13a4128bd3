#include "sql/duckdb/lake_catalog.h"

#include <duckdb/main/attached_database.hpp>
#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/planner/operator/logical_delete.hpp>
#include <duckdb/planner/operator/logical_insert.hpp>
#include <duckdb/planner/operator/logical_merge_into.hpp>
#include <duckdb/planner/operator/logical_update.hpp>
#include <duckdb/storage/database_size.hpp>
#include <duckdb/storage/storage_extension.hpp>
#include <duckdb/transaction/transaction.hpp>
#include <duckdb/transaction/transaction_manager.hpp>

#include "common/format.h"
#include "common/text/text.h"
#include "sql/access/confinement.h"
#include "sql/duckdb/functions.h"
#include "sql/duckdb/lent_views.h"
#include "sql/duckdb/plan_limits.h"
#include "sql/duckdb/runtime_filters.h"
#include "sql/duckdb/scan_function.h"
#include "sql/duckdb/schema_entry.h"
#include "sql/duckdb/source_rows.h"
#include "sql/duckdb/unstable_calls.h"
#include "sql/duckdb/write_plans.h"
#include "sql/postgres/catalog.h"
#include "sql/state/lookup_lock.h"
#include "sql/state/statement_state.h"

namespace moulin::sql {
namespace {

using duckdb::CatalogTransaction;
using duckdb::ClientContext;
using duckdb::PhysicalOperator;
using duckdb::PhysicalPlanGenerator;
using duckdb::unique_ptr;

/// Holds nothing: the session has the real transaction.
class Transactions final : public duckdb::TransactionManager {
 public:
  using TransactionManager::TransactionManager;

  duckdb::Transaction& StartTransaction(ClientContext& context) override {
    auto transaction = std::make_unique<duckdb::Transaction>(*this, context);
    const std::scoped_lock lock(mutex_);
    return *(open_[transaction.get()] = std::move(transaction));
  }
  duckdb::ErrorData CommitTransaction(ClientContext& /*context*/, duckdb::Transaction& transaction) override {
    RollbackTransaction(transaction);
    return {};
  }
  void RollbackTransaction(duckdb::Transaction& transaction) override {
    const std::scoped_lock lock(mutex_);
    open_.erase(&transaction);
  }
  void Checkpoint(ClientContext& /*context*/, bool /*force*/) override {}

 private:
  std::mutex mutex_;
  std::map<duckdb::Transaction*, std::unique_ptr<duckdb::Transaction>> open_;
};

class LakeCatalog final : public duckdb::Catalog {
 public:
  using Catalog::Catalog;

  void Initialize(bool /*load_builtin*/) override {}
  std::string GetCatalogType() override { return kWorkspace; }
  bool InMemory() override { return false; }
  std::string GetDBPath() override { return ""; }
  bool SupportsTimeTravel() const override { return true; }
  duckdb::DatabaseSize GetDatabaseSize(ClientContext& /*context*/) override { return {}; }

  duckdb::CatalogLookupBehavior CatalogTypeLookupRule(duckdb::CatalogType type) const override {
    const bool ours = type == duckdb::CatalogType::TABLE_ENTRY || type == duckdb::CatalogType::VIEW_ENTRY ||
                      type == duckdb::CatalogType::SCHEMA_ENTRY;
    return ours ? duckdb::CatalogLookupBehavior::STANDARD : duckdb::CatalogLookupBehavior::NEVER_LOOKUP;
  }

  duckdb::optional_ptr<duckdb::SchemaCatalogEntry> LookupSchema(CatalogTransaction transaction,
                                                                const duckdb::EntryLookupInfo& lookup,
                                                                duckdb::OnEntryNotFound if_not_found) override {
    const auto lock = LockLookups(transaction.GetContext());
    StatementState& state = StatementState::Of(transaction.GetContext());
    const catalog::Name name = {"", lookup.GetEntryName()};
    if (!state.HasTransaction() && if_not_found == duckdb::OnEntryNotFound::RETURN_NULL) return nullptr;
    const auto database =
        state.Guarded([&] { return state.Transaction().GetObjects().Find(catalog::ObjectKind::kDatabase, name); });
    if (database) return Schema(database->name.name);
    if (if_not_found == duckdb::OnEntryNotFound::RETURN_NULL) return nullptr;
    throw duckdb::CatalogException(lookup.GetErrorContext(), "database %s does not exist", name.name);
  }

  void ScanSchemas(ClientContext& context, std::function<void(duckdb::SchemaCatalogEntry&)> visit) override {
    const auto lock = LockLookups(context);
    StatementState& state = StatementState::Of(context);
    if (!state.HasTransaction()) return;
    const auto list = [&] { return SeenObjects(state, catalog::ObjectKind::kDatabase); };
    for (const auto& database : state.Guarded(list)) visit(Schema(database.name.name));
  }

  PhysicalOperator& PlanInsert(ClientContext& context, PhysicalPlanGenerator& planner, duckdb::LogicalInsert& insert,
                               duckdb::optional_ptr<PhysicalOperator> given) override {
    PhysicalOperator& input =
        insert.column_index_map.empty() ? *given : planner.ResolveDefaultsProjection(insert, *given);
    return PlanWrite(context, planner, insert.table.Cast<TableEntry>(), InsertPlan(insert, input), input);
  }
  PhysicalOperator& PlanDelete(ClientContext& context, PhysicalPlanGenerator& planner, duckdb::LogicalDelete& remove,
                               PhysicalOperator& input) override {
    return PlanWrite(context, planner, remove.table.Cast<TableEntry>(), DeletePlan(remove), input);
  }
  PhysicalOperator& PlanUpdate(ClientContext& context, PhysicalPlanGenerator& planner, duckdb::LogicalUpdate& update,
                               PhysicalOperator& input) override {
    return PlanWrite(context, planner, update.table.Cast<TableEntry>(), UpdatePlan(update, input), input);
  }
  PhysicalOperator& PlanMergeInto(ClientContext& context, PhysicalPlanGenerator& planner,
                                  duckdb::LogicalMergeInto& merge, PhysicalOperator& input) override {
    return PlanWrite(context, planner, merge.table.Cast<TableEntry>(), MergePlan(merge, input), input);
  }

  PhysicalOperator& PlanCreateTableAs(ClientContext& /*context*/, PhysicalPlanGenerator& /*planner*/,
                                      duckdb::LogicalCreateTable& /*create*/, PhysicalOperator& /*input*/) override {
    RefuseInLake("this CREATE TABLE");
  }
  unique_ptr<duckdb::LogicalOperator> BindCreateIndex(duckdb::Binder& /*binder*/, duckdb::CreateStatement& /*create*/,
                                                      duckdb::TableCatalogEntry& /*table*/,
                                                      unique_ptr<duckdb::LogicalOperator> /*plan*/) override {
    RefuseInLake("an index");
  }
  duckdb::optional_ptr<duckdb::CatalogEntry> CreateSchema(CatalogTransaction /*transaction*/,
                                                          duckdb::CreateSchemaInfo& /*info*/) override {
    RefuseInLake("this CREATE SCHEMA");
  }

 private:
  void DropSchema(ClientContext& /*context*/, duckdb::DropInfo& /*info*/) override { RefuseInLake("this DROP SCHEMA"); }

  // An entry is only a name, so all sessions can share it for good.
  duckdb::SchemaCatalogEntry& Schema(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    auto& entry = schemas_[name];
    if (!entry) entry = NewSchemaEntry(*this, name);
    return *entry;
  }

  std::mutex mutex_;
  std::map<std::string, unique_ptr<duckdb::SchemaCatalogEntry>> schemas_;
};

void BeforeOptimizing(duckdb::OptimizerExtensionInput& input, unique_ptr<duckdb::LogicalOperator>& plan) {
  CheckPlanSize(*plan);
  if (StatementState::Of(input.context).overwrite) CheckOverwrite(*plan);
  NoteScans(input.context, *plan);
  if (const RelationPtr& source = StatementState::Of(input.context).source_rows) TraceSourceRows(*plan, *source);
  OrderDuplicates(input.optimizer.binder, *plan);
  if (StatementState::Of(input.context).has_barrier) PassHarmlessFilters(input.optimizer, plan);
}

void AfterOptimizing(duckdb::OptimizerExtensionInput& input, unique_ptr<duckdb::LogicalOperator>& plan) {
  if (StatementState::Of(input.context).has_barrier) RemoveBarriers(plan);
  RemoveUnsoundFilters(*plan);
}

void Register(duckdb::Connection& connection) {
  duckdb::DBConfig& config = duckdb::DBConfig::GetConfig(*connection.context);
  const auto extension = duckdb::make_shared_ptr<duckdb::StorageExtension>();
  extension->attach = [](duckdb::optional_ptr<duckdb::StorageExtensionInfo> /*info*/, ClientContext& /*context*/,
                         duckdb::AttachedDatabase& database, const std::string& /*name*/,
                         duckdb::AttachInfo& /*attach*/,
                         duckdb::AttachOptions& /*options*/) -> unique_ptr<duckdb::Catalog> {
    return duckdb::make_uniq<LakeCatalog>(database);
  };
  extension->create_transaction_manager = [](duckdb::optional_ptr<duckdb::StorageExtensionInfo> /*info*/,
                                             duckdb::AttachedDatabase& database,
                                             duckdb::Catalog& /*catalog*/) -> unique_ptr<duckdb::TransactionManager> {
    return duckdb::make_uniq<Transactions>(database);
  };
  duckdb::StorageExtension::Register(config, kWorkspace, extension);
  duckdb::OptimizerExtension::Register(
      config, {.optimize_function = AfterOptimizing, .pre_optimize_function = BeforeOptimizing});
  RegisterFunctions(*connection.context->db);
  RegisterPostgresCatalog(*connection.context->db);
  GuardFunctions(*connection.context);
  // After the guards, which it wraps.
  WatchUnstableCalls(*connection.context->db);
  const auto result = connection.Query(Formatted("ATTACH '' AS {0} (TYPE {0})", kWorkspace));
  if (result->HasError()) throw BugError("the lake cannot be attached: {}", result->GetError());
}

}  // namespace

void AttachLake(duckdb::Connection& connection) {
  {
    static auto mutex = std::mutex();
    const std::scoped_lock lock(mutex);
    if (!duckdb::StorageExtension::Find(duckdb::DBConfig::GetConfig(*connection.context), kWorkspace))
      Register(connection);
  }
  SetCurrentDatabase(*connection.context, std::string(catalog::kDefaultDatabase));
}

}  // namespace moulin::sql
