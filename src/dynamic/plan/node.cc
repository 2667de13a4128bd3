#include "dynamic/plan/node.h"

#include <ranges>

namespace moulin::dynamic {
namespace {

void TakeColumnsOf(const PlanNode& input, PlanNode& node) {
  node.available.insert(input.available.begin(), input.available.end());
  node.not_null.insert(input.not_null.begin(), input.not_null.end());
  node.leading.insert(input.leading.begin(), input.leading.end());
  node.dependencies.insert(node.dependencies.end(), input.dependencies.begin(), input.dependencies.end());
}

void PassOn(PlanNode& node) {
  TakeColumnsOf(*node.inputs[0], node);
  node.unique = node.inputs[0]->unique;
}

void AddColumns(const std::vector<Named>& added, PlanNode& node) {
  for (const auto& [column, value] : added) {
    node.available.insert(column.id);
    const auto same = value ? PlainColumn(value) : std::nullopt;
    if (same && node.inputs[0]->not_null.contains(same->id)) node.not_null.insert(column.id);
    if (same && node.As<Groups>() == nullptr && node.inputs[0]->leading.contains(same->id))
      node.leading.insert(column.id);
  }
}

/// Whether a row with the columns `known` meets at most one row of `input`.
bool FindsOneRow(const std::vector<Expr>& conditions, const ColumnSet& known, const PlanNode& input) {
  return input.IsUniqueIn(TargetsOf(EqualitiesOf(conditions, known, input.available)));
}

void Derive(const Scan& scan, PlanNode& node) {
  const table::Definition& definition = scan.table->definition;
  ColumnSet key;
  for (const auto& [column, field] : scan.fields) {
    node.available.insert(column.id);
    if (field.required) node.not_null.insert(column.id);
    if (definition.IsKey(field.id)) key.insert(column.id);
    if (definition.HasKey() && definition.key.front() == field.id) node.leading.insert(column.id);
  }
  if (definition.HasKey() && key.size() == definition.key.size()) node.unique = key;
}

void Derive(const Values& values, PlanNode& node) { node.available = IdsOf(values.columns); }

void Derive(const Extend& extend, PlanNode& node) {
  AddColumns(extend.added, node);
  if (!extend.hides_input) {
    for (const auto& [column, value] : extend.added) {
      if (KeepsEquality(value)) node.dependencies.emplace_back(IdsOf(ColumnsIn(value)), ColumnSet{column.id});
    }
    return PassOn(node);
  }
  if (!node.inputs[0]->unique) return;
  ColumnSet open = *node.inputs[0]->unique;
  ColumnSet renamed;
  for (const auto& [column, value] : extend.added) {
    if (const auto same = PlainColumn(value); same && open.erase(same->id) > 0) renamed.insert(column.id);
  }
  if (open.empty()) node.unique = renamed;
}

void Derive(const Unnest& unnest, PlanNode& node) {
  TakeColumnsOf(*node.inputs[0], node);
  AddColumns(unnest.added, node);
}

void Derive(const UnionAll& all, PlanNode& node) { node.available = IdsOf(ColumnsOf(all.by_input.front())); }

void Derive(const InnerJoin& join, PlanNode& node) {
  for (const PlanNodePtr& input : node.inputs) TakeColumnsOf(*input, node);
  const ColumnSet leading = node.leading;
  for (const PlanNodePtr& input : node.inputs) {
    ColumnSet others = node.available;
    std::erase_if(others, [&](ColumnId id) { return input->available.contains(id); });
    for (const Equality& equality : EqualitiesOf(join.conditions, others, input->available)) {
      const auto column = PlainColumn(equality.to);
      if (!column) continue;
      if (KeepsEquality(equality.from))
        node.dependencies.emplace_back(IdsOf(ColumnsIn(equality.from)), ColumnSet{column->id});
      const auto other = PlainColumn(equality.from);
      if (!other || !leading.contains(other->id)) node.leading.erase(column->id);
    }
  }
  for (const PlanNodePtr& first : node.inputs) {
    if (!first->unique) continue;
    const ColumnSet known = node.DeterminedBy(*first->unique);
    const auto has_one_row = [&](const PlanNodePtr& input) {
      return input->unique && std::ranges::includes(known, *input->unique);
    };
    if (!std::ranges::all_of(node.inputs, has_one_row)) continue;
    node.unique = first->unique;
    return;
  }
}

void Derive(const SidedJoin& join, PlanNode& node) {
  using enum duckdb::JoinType;
  PassOn(node);
  const PlanNode& right = *node.inputs[1];
  if (join.type == LEFT && !FindsOneRow(join.conditions, node.available, right)) node.unique.reset();
  if (join.type == LEFT || join.type == SINGLE) node.available.insert(right.available.begin(), right.available.end());
  if (join.mark) node.available.insert(join.mark->id);
}

void Derive(const Groups& groups, PlanNode& node) {
  AddColumns(groups.keys, node);
  node.unique = IdsOf(groups.identifying);
  if (!groups.identifying.empty()) node.leading = {groups.identifying.front().id};
  for (const Measure& measure : groups.measures) node.available.insert(measure.aggregate.column.id);
}

void Derive(const Window& window, PlanNode& node) {
  PassOn(node);
  AddColumns(window.added, node);
}

void Derive(const auto& /*keeps_rows_as_they_are*/, PlanNode& node) { PassOn(node); }

/// Takes from a node what nobody reads of it, and gives the expressions that are left.
class Pruner {
 public:
  explicit Pruner(PlanNode& node) : node_(node) {}

  std::vector<Expr> operator()(Scan& scan) const {
    std::erase_if(scan.fields, [&](const auto& field) { return !Has(node_.columns, field.first.id); });
    return {};
  }
  std::vector<Expr> operator()(Values& /*values*/) const { return {}; }
  std::vector<Expr> operator()(Extend& extend) const { return OfThoseRead(extend.added); }
  std::vector<Expr> operator()(Filter& filter) const { return filter.conditions; }
  std::vector<Expr> operator()(Unnest& unnest) const {
    return unnest.function ? unnest.arguments : ValuesOf(unnest.added);
  }
  std::vector<Expr> operator()(UnionAll& all) const {
    std::vector<Expr> needs;
    for (auto& columns : all.by_input) std::ranges::copy(OfThoseRead(columns), std::back_inserter(needs));
    return needs;
  }
  std::vector<Expr> operator()(InnerJoin& join) const { return join.conditions; }
  std::vector<Expr> operator()(SidedJoin& join) const { return join.conditions; }
  std::vector<Expr> operator()(Groups& groups) const {
    const ColumnId count = groups.measures.front().aggregate.column.id;
    std::erase_if(groups.measures, [&](const Measure& measure) {
      return measure.aggregate.column.id != count && !Has(node_.columns, measure.aggregate.column.id);
    });
    std::vector<Expr> needs = ValuesOf(groups.keys);
    for (const Measure& measure : groups.measures) needs.push_back(measure.aggregate.value);
    return needs;
  }
  std::vector<Expr> operator()(Window& window) const { return OfThoseRead(window.added); }
  std::vector<Expr> operator()(Partitions& partitions) const {
    for (const Column& key : partitions.keys) {
      if (!Has(node_.columns, key.id)) node_.columns.push_back(key);
    }
    return {};
  }
  std::vector<Expr> operator()(Top& top) const {
    std::vector<Expr> needs;
    std::ranges::transform(top.orders, std::back_inserter(needs), &Top::Order::key);
    return needs;
  }

 private:
  static std::vector<Expr> ValuesOf(const std::vector<Named>& named) {
    std::vector<Expr> values;
    std::ranges::transform(named, std::back_inserter(values), &Named::value);
    return values;
  }

  std::vector<Expr> OfThoseRead(std::vector<Named>& named) const {
    std::erase_if(named, [&](const Named& one) { return !Has(node_.columns, one.column.id); });
    return ValuesOf(named);
  }

  PlanNode& node_;
};

void Visit(PlanNode& node, std::set<PlanNode*>& seen, std::vector<PlanNode*>& order) {
  if (!seen.insert(&node).second) return;
  for (const PlanNodePtr& input : node.inputs) Visit(*input, seen, order);
  order.push_back(&node);
}

void AskOf(PlanNode& node, const Columns& columns) {
  ColumnSet asked = IdsOf(node.columns);
  for (const Column& column : columns) {
    if (node.available.contains(column.id) && asked.insert(column.id).second) node.columns.push_back(column);
  }
}

}  // namespace

PlanNodePtr MakeNode(PlanNode::Operator op, std::vector<PlanNodePtr> inputs) {
  auto node = std::make_shared<PlanNode>(std::move(op), std::move(inputs));
  std::visit([&](const auto& one) { Derive(one, *node); }, node->op);
  if (node->unique) node->dependencies.emplace_back(*node->unique, node->available);
  return node;
}

ColumnSet PlanNode::DeterminedBy(ColumnSet known) const {
  for (bool has_grown = true; has_grown;) {
    const size_t before = known.size();
    for (const auto& [from, to] : dependencies) {
      if (std::ranges::includes(known, from)) known.insert(to.begin(), to.end());
    }
    has_grown = known.size() > before;
  }
  return known;
}

bool PlanNode::IsUniqueIn(const std::vector<Expr>& values) const {
  return unique && std::ranges::includes(DeterminedBy(PlainColumns(values)), *unique);
}

std::vector<PlanNode*> BottomUp(PlanNode& root) {
  std::set<PlanNode*> seen;
  std::vector<PlanNode*> order;
  Visit(root, seen, order);
  return order;
}

void Prune(PlanNode& root, const Columns& outputs) {
  AskOf(root, outputs);
  const std::vector<PlanNode*> order = BottomUp(root);
  for (PlanNode* node : order | std::views::reverse) {
    Columns needed;
    node->expressions = std::visit(Pruner(*node), node->op);
    for (const Expr& need : node->expressions) std::ranges::move(ColumnsIn(need), std::back_inserter(needed));
    needed.insert(needed.end(), node->columns.begin(), node->columns.end());
    for (const PlanNodePtr& input : node->inputs) {
      AskOf(*input, needed);
      ++input->readers;
    }
  }
}

Columns KeptColumns(const PlanNode& node) {
  const auto* groups = node.As<Groups>();
  if (groups == nullptr) return node.columns;
  Columns columns = {groups->packed_key.column};
  for (const Named& key : groups->keys) columns.push_back(key.column);
  for (const Measure& measure : groups->measures) columns.push_back(measure.aggregate.column);
  return columns;
}

}  // namespace moulin::dynamic
