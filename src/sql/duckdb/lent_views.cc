#include "sql/duckdb/lent_views.h"

#include <duckdb/catalog/catalog_search_path.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/optimizer/filter_pushdown.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_filter.hpp>
#include <duckdb/planner/operator/logical_limit.hpp>

#include "sql/access/confinement.h"
#include "sql/duckdb/scan_function.h"
#include "sql/state/lookup_lock.h"
#include "sql/state/view.h"

namespace moulin::sql {
namespace {

using Plan = duckdb::unique_ptr<duckdb::LogicalOperator>;

constexpr const char* kViewFunction = "lake_view";

bool IsBarrier(const duckdb::LogicalOperator& op) {
  if (op.type != duckdb::LogicalOperatorType::LOGICAL_LIMIT) return false;
  const auto& limit = op.Cast<duckdb::LogicalLimit>();
  return limit.limit_val.Type() == duckdb::LimitNodeType::UNSET &&
         limit.offset_val.Type() == duckdb::LimitNodeType::UNSET;
}

/// Has bare names mean what is in the view's database, or else in the default one.
void FixNames(duckdb::Binder& binder, const catalog::ObjectRecord& view) {
  const duckdb::vector<duckdb::CatalogSearchEntry> path = {{kWorkspace, view.name.db},
                                                           {kWorkspace, std::string(catalog::kDefaultDatabase)}};
  duckdb::CatalogEntryRetriever& retriever = binder.EntryRetriever();
  // This gives the binder a path of its own, with the session's at its end.
  retriever.SetSearchPath(path);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): DuckDB has no other way to leave those out.
  const_cast<duckdb::CatalogSearchPath&>(retriever.GetSearchPath()).Set(path, duckdb::CatalogSetPathType::SET_DIRECTLY);
  retriever.SetCallback([name = view.name.ToString()](duckdb::CatalogEntry& entry) {
    if (!entry.temporary || entry.internal) return;
    throw duckdb::PermissionException("the temporary %s hides what view %s reads; drop it", entry.name, name);
  });
}

/// Whether the reader could read by itself all that the plan does.
bool HidesNothing(const Grants& reader, const duckdb::LogicalOperator& plan) {
  if (plan.type == duckdb::LogicalOperatorType::LOGICAL_GET && !reader.IsAdmin()) {
    const Relation* relation = ScannedBy(plan);
    if (relation == nullptr || !relation->table || !reader.Has(Privilege::kSelect, relation->table->record))
      return false;
  }
  return std::ranges::all_of(plan.children, [&](const Plan& child) { return HidesNothing(reader, *child); });
}

/// lake_view(id)
Plan BindLentView(duckdb::ClientContext& context, duckdb::TableFunctionBindInput& input, duckdb::idx_t index,
                  duckdb::vector<std::string>& names) {
  const auto lock = LockLookups(context);
  StatementState& state = StatementState::Of(context);
  const catalog::ObjectRecord view = state.Guarded([&] {
    const duckdb::Value& id = input.inputs[0];
    auto found = id.IsNull() ? std::nullopt : state.Transaction().GetObjects().Find(ObjectId(id.GetValue<int64_t>()));
    if (!found || found->kind != catalog::ObjectKind::kView || !state.GrantsToBind().Has(Privilege::kSelect, *found))
      throw InputError("{} is Moulin's own", kViewFunction);
    QueryToBind(state, *found, input.binder->EntryRetriever().GetAtClause() != nullptr);
    return *found;
  });
  const auto binder = duckdb::Binder::CreateBinder(context, input.binder, duckdb::BinderType::VIEW_BINDER);
  FixNames(*binder, view);
  Plan plan;
  {
    SessionRights rights = state.RightsToBind();
    rights.role = view.role;
    const BindScope scope(std::move(rights), view.name.db);
    plan = BindInnerQuery(*binder, View::From(view).duckdb_query, index, names);
  }
  if (state.Guarded([&] { return HidesNothing(state.GrantsToBind(), *plan); })) return plan;
  state.has_barrier = true;
  auto barrier = duckdb::make_uniq<duckdb::LogicalLimit>(duckdb::BoundLimitNode(), duckdb::BoundLimitNode());
  barrier->AddChild(std::exchange(plan->children[0], nullptr));
  plan->children[0] = std::move(barrier);
  return plan;
}

bool WidensInteger(const duckdb::BoundCastExpression& cast) {
  const duckdb::LogicalType& from = cast.child->return_type;
  return from.IsIntegral() && cast.return_type.IsIntegral() && cast.return_type.IsSigned() &&
         GetTypeIdSize(cast.return_type.InternalType()) > GetTypeIdSize(from.InternalType());
}

/// Whether it only compares columns and constants, and so can neither fail on a row nor pass its values on.
bool CannotTell(const duckdb::Expression& expression) {
  using enum duckdb::ExpressionClass;
  if (expression.IsFoldable()) return true;
  const duckdb::ExpressionClass kind = expression.GetExpressionClass();
  bool is_mute = kind == BOUND_COLUMN_REF || kind == BOUND_COMPARISON || kind == BOUND_CONJUNCTION ||
                 kind == BOUND_BETWEEN || kind == BOUND_OPERATOR ||
                 (kind == BOUND_CAST && WidensInteger(expression.Cast<duckdb::BoundCastExpression>()));
  duckdb::ExpressionIterator::EnumerateChildren(
      expression, [&](const duckdb::Expression& child) { is_mute = is_mute && CannotTell(child); });
  return is_mute;
}

/// False if there was none to move.
bool PassNextBarriers(Plan& plan) {
  bool has_moved = false;
  for (Plan& child : plan->children) has_moved |= PassNextBarriers(child);
  if (plan->type != duckdb::LogicalOperatorType::LOGICAL_FILTER || !IsBarrier(*plan->children[0])) return has_moved;
  auto below = duckdb::make_uniq<duckdb::LogicalFilter>();
  for (auto& condition : std::exchange(plan->expressions, {}))
    (CannotTell(*condition) ? below->expressions : plan->expressions).push_back(std::move(condition));
  if (below->expressions.empty()) return has_moved;
  Plan& rows = plan->children[0]->children[0];
  below->AddChild(std::move(rows));
  rows = std::move(below);
  if (plan->expressions.empty()) plan = Plan(std::move(plan->children[0]));
  return true;
}

}  // namespace

void RegisterLentViews(duckdb::DatabaseInstance& database) {
  duckdb::TableFunction function(kViewFunction, {duckdb::LogicalType::BIGINT}, nullptr);
  function.bind_operator = BindLentView;
  duckdb::ExtensionLoader(database, kWorkspace).RegisterFunction(function);
}

std::string QueryToBind(StatementState& state, const catalog::ObjectRecord& view, bool is_past) {
  const Grants& reader = state.GrantsToBind();
  reader.Need(Privilege::kSelect, view);
  // Below a lent view, no name may depend on the reader's search path.
  if (view.role == state.RightsToBind().role && !BindScope::IsInStoredSql()) return View::From(view).duckdb_query;
  // Its owner may since have changed the rows that decide what it shows.
  if (is_past && !reader.ActsAs(view.role)) reader.NeedAdmin("an earlier version of another's view");
  return Formatted("FROM system.main.{}({})", kViewFunction, view.id.value);
}

void PassHarmlessFilters(duckdb::Optimizer& optimizer, Plan& plan) {
  if (plan->type == duckdb::LogicalOperatorType::LOGICAL_EXPLAIN) {
    // A plan has values and counts of the rows that the view leaves out.
    StatementState::Of(optimizer.context).Guarded([] {
      throw ForbiddenError("permission denied: EXPLAIN of another's view takes SELECT on all that the view reads");
    });
  }
  // Each round passes one of the views that are stacked. DuckDB may derive again what has been moved.
  constexpr int kMostRounds = 8;
  for (int round = 0; round < kMostRounds; ++round) {
    plan = duckdb::FilterPushdown(optimizer, false).Rewrite(std::move(plan));
    if (!PassNextBarriers(plan)) return;
  }
}

void RemoveBarriers(Plan& plan) {
  for (Plan& child : plan->children) RemoveBarriers(child);
  if (IsBarrier(*plan)) plan = Plan(std::move(plan->children[0]));
}

}  // namespace moulin::sql
