#include "dynamic/plan/planner.h"

#include <duckdb/common/type_visitor.hpp>
#include <duckdb/optimizer/filter_pushdown.hpp>
#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>

#include "dynamic/plan/translation.h"
#include "iceberg/murmur128.h"
#include "table/model/change_columns.h"

namespace moulin::dynamic {
namespace {

/// Raise it when the same query would keep other rows than before.
constexpr int kPlanVersion = 1;
/// A refresh may write them all in one commit.
constexpr size_t kMostKept = 64;

void ForEachOperator(duckdb::LogicalOperator& op, const std::function<void(duckdb::LogicalOperator&)>& visit) {
  visit(op);
  for (const auto& child : op.children) ForEachOperator(*child, visit);
}

bool GivesRowsOfItsArguments(const std::string& function) {
  constexpr std::array kNames = {"generate_series", "json_each",  "json_tree", "range",
                                 "repeat",          "repeat_row", "unnest"};
  return std::ranges::count(kNames, function) > 0;
}

std::string InstabilityOf(const BoundPlan& query) {
  std::string found = query.unstable_call.empty() ? "" : Formatted("calls {}()", query.unstable_call);
  const auto note = [&](std::string what) {
    if (found.empty()) found = std::move(what);
  };
  const auto look_at = [&](duckdb::Expression& expression) {
    if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_FUNCTION) return;
    const duckdb::ScalarFunction& function = expression.Cast<duckdb::BoundFunctionExpression>().function;
    if (function.GetStability() != duckdb::FunctionStability::CONSISTENT && function.name != "error") {
      note(Formatted("calls {}()", function.name));
    }
  };
  ForEachOperator(*query.plan, [&](duckdb::LogicalOperator& op) {
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(
        op, [&](OwnedExpr* expression) { duckdb::ExpressionIterator::EnumerateExpression(*expression, look_at); });
    if (op.type == duckdb::LogicalOperatorType::LOGICAL_SAMPLE) note("takes a random sample");
    if (op.type == duckdb::LogicalOperatorType::LOGICAL_CHUNK_GET) note("has a DESCRIBE");
    if (op.type != duckdb::LogicalOperatorType::LOGICAL_GET) return;
    const auto& get = op.Cast<duckdb::LogicalGet>();
    if (query.tables.contains(get.table_index) || GivesRowsOfItsArguments(get.function.name)) return;
    auto details = get.ParamsToString();
    note(Formatted("reads {}, which is not the present version of a table of the lake",
                   details.contains("Table") ? details["Table"] : get.function.name + "()"));
  });
  return found;
}

/// Gives each join its conditions, and turns what it can into inner, semi and anti joins. Nothing in it looks at rows.
void PushFiltersDown(duckdb::ClientContext& context, BoundPlan& query) {
  ForEachOperator(*query.plan, [](duckdb::LogicalOperator& op) {
    if (op.type == duckdb::LogicalOperatorType::LOGICAL_GET)
      op.Cast<duckdb::LogicalGet>().function.filter_pushdown = false;
  });
  duckdb::Optimizer optimizer(*query.binder, context);
  optimizer.rewriter.VisitOperator(*query.plan);
  duckdb::FilterPushdown pushdown(optimizer);
  std::unordered_set<duckdb::idx_t> read_above;
  pushdown.CheckMarkToSemi(*query.plan, read_above);
  query.plan = pushdown.Rewrite(std::move(query.plan));
}

std::vector<size_t> KeyOf(const RefreshPlan& plan) {
  const PlanNode& root = *plan.root;
  if (!root.unique || std::ranges::any_of(plan.names, table::IsReservedColumn)) return {};
  std::vector<size_t> key;
  for (const ColumnId id : *root.unique) {
    const auto output = std::ranges::find(plan.outputs, id, &Column::id);
    if (output == plan.outputs.end() || !root.not_null.contains(id) || output->type.IsNested() ||
        output->type.IsFloating()) {
      return {};
    }
    key.push_back(output - plan.outputs.begin());
  }
  std::ranges::sort(key);
  return key;
}

/// A table would store such a value as text, which does not give it back.
bool CannotBeKept(const Column& column) {
  return duckdb::TypeVisitor::Contains(column.type, duckdb::LogicalTypeId::UNION) ||
         duckdb::TypeVisitor::Contains(column.type, duckdb::LogicalTypeId::VARIANT);
}

/// Notes which nodes keep their rows, and forgets them all if that would not help.
void FindKept(RefreshPlan& plan) {
  std::set<const PlanNode*> above_top;
  bool keeps_above_top = false;
  std::string obstacle;
  for (const PlanNode* node : BottomUp(*plan.root)) {
    const auto is_above = [&](const PlanNodePtr& input) { return above_top.contains(input.get()); };
    if (node->As<Top>() != nullptr || std::ranges::any_of(node->inputs, is_above)) above_top.insert(node);
    if (!node->KeepsRows()) continue;
    plan.kept.push_back(node);
    if (std::ranges::any_of(KeptColumns(*node), CannotBeKept))
      obstacle = "a value of type UNION or VARIANT in an aggregate or window";
    keeps_above_top = keeps_above_top || above_top.contains(node);
  }
  if (!above_top.empty()) plan.whole_construct = "LIMIT";
  if (plan.kept.size() > kMostKept) obstacle = Formatted("more than {} aggregates and windows", kMostKept);
  if (!obstacle.empty()) plan.whole_construct = obstacle;
  if (keeps_above_top || !obstacle.empty() || (!above_top.empty() && plan.kept.empty())) {
    plan.kept.clear();
    plan.root = nullptr;
    return;
  }
  plan.root_is_kept = plan.root->As<Partitions>() != nullptr && IdsOf(plan.root->columns) == IdsOf(plan.outputs);
  if (plan.root_is_kept) plan.kept.pop_back();
}

void NoteColumnsRead(RefreshPlan& plan) {
  for (const PlanNode* node : BottomUp(*plan.root)) {
    const auto* scan = node->As<Scan>();
    if (scan == nullptr) continue;
    Source& source = *std::ranges::find(plan.sources, scan->table->record.id,
                                        [](const Source& one) { return one.table->record.id; });
    for (const auto& [column, field] : scan->fields) columnar::AddMissing(source.columns, {field});
  }
}

std::string FingerprintOf(const RefreshPlan& plan) {
  std::string text = Formatted("{} {}", kPlanVersion, duckdb::DuckDB::LibraryVersion());
  for (const catalog::ObjectRecord& view : plan.views) text += view.definition;
  for (size_t i = 0; i < plan.names.size(); ++i) text += Formatted(",{} {}", plan.names[i], plan.types[i].ToString());
  for (const PlanNode* node : BottomUp(*plan.root)) {
    text += Formatted(";{}", node->op.index());
    for (const Column& column : KeptColumns(*node)) text += Formatted(",{} {}", column.id, column.type.ToString());
    for (const Expr& expression : node->expressions) text += expression->ToString();
    if (const auto* groups = node->As<Groups>()) text += groups->packed_key.value->ToString();
    const auto* scan = node->As<Scan>();
    if (scan == nullptr) continue;
    text += std::to_string(scan->table->record.id.value);
    for (const auto& [column, field] : scan->fields) {
      // A field of a struct that is dropped and added again has the same type, and another id.
      text += iceberg::EncodeSchema({.fields = {{field.id, field.name, field.type}}});
    }
  }
  const auto hash = iceberg::Murmur128(text, 0);
  return Formatted("{:016x}{:016x}", hash[0], hash[1]);
}

}  // namespace

RefreshPlan PlanRefresh(duckdb::ClientContext& context, BoundPlan query) {
  RefreshPlan plan{
      .names = query.names, .types = query.types, .views = query.views, .instability = InstabilityOf(query)};
  for (const auto& [index, table] : query.tables) {
    const auto is_same = [&](const Source& source) { return source.table->record.id == table->record.id; };
    if (std::ranges::none_of(plan.sources, is_same)) plan.sources.push_back({table});
  }
  if (!plan.instability.empty()) return plan;
  PushFiltersDown(context, query);
  try {
    Translation translation = Translate(context, query, plan.maker);
    plan.root = std::move(translation.root);
    plan.outputs = std::move(translation.outputs);
  } catch (const UnfollowedConstruct& construct) {
    plan.whole_construct = construct.what();
    return plan;
  }
  Prune(*plan.root, plan.outputs);
  plan.key = KeyOf(plan);
  FindKept(plan);
  if (!plan.root) return plan;
  NoteColumnsRead(plan);
  plan.fingerprint = FingerprintOf(plan);
  return plan;
}

}  // namespace moulin::dynamic
