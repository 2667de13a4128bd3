#include "dynamic/run/changes.h"

namespace moulin::dynamic {
namespace {

/// Whether equalities lead from any of these inputs of a join to each other, with no further input between.
bool AreLinked(const PlanNode& join, Lookup::Inputs open) {
  ColumnSet reached = join.inputs[open.extract(open.begin()).value()]->available;
  const auto reach = [&](size_t input) {
    const ColumnSet& columns = join.inputs[input]->available;
    if (EqualitiesOf(join.As<InnerJoin>()->conditions, reached, columns).empty()) return false;
    reached.insert(columns.begin(), columns.end());
    return true;
  };
  while (std::erase_if(open, reach) > 0) {
  }
  return open.empty();
}

}  // namespace

LazyRows Changes::Of(const PlanNode& node) {
  return node.readers > 1 || net_.contains(&node) ? algebra_.From(NetOf(node)) : Compute(node);
}

const Held& Changes::NetOf(const PlanNode& node) {
  if (const auto known = net_.find(&node); known != net_.end()) return known->second;
  LazyRows rows = algebra_.Select(Compute(node), WithSign(node.columns));
  // The terms of a join's change mostly cancel in part, and a table's rows seldom do.
  if (IsCheapToRead(node)) {
    const Held held = algebra_.Hold(std::move(rows));
    if (!held.MayCancel()) return net_[&node] = held;
    rows = algebra_.From(held);
  }
  return net_[&node] = algebra_.Net(std::move(rows));
}

LazyRows Changes::Compute(const PlanNode& node) {
  if (node.As<Values>() != nullptr) return {WithSign(node.columns)};
  if (node.As<Scan>() != nullptr) return OfScan(node);
  if (node.KeepsRows()) return algebra_.Select(algebra_.From(kept_.at(&node)), WithSign(node.columns));
  if (node.As<InnerJoin>() != nullptr) return OfInnerJoin(node);
  if (node.As<SidedJoin>() != nullptr) return OfSidedJoin(node);
  std::vector<LazyRows> parts;
  parts.reserve(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i) parts.push_back(lookup_.Step(node, Of(*node.inputs[i]), i));
  return algebra_.Both(std::move(parts));
}

LazyRows Changes::OfScan(const PlanNode& node) {
  const Scan& scan = *node.As<Scan>();
  const table::RowChanges& changes = of_sources_.at(scan.table->record.id);
  const table::Definition& definition = scan.table->definition;
  const auto side = [&](const std::vector<columnar::ScanPart>& parts, int64_t sign) -> LazyRows {
    if (parts.empty()) return {WithSign(node.columns)};
    return algebra_.Signed(
        algebra_.Scan(
            {.columns = definition.columns, .json = definition.json, .parts = parts, .estimated_rows = changes.rows},
            scan.fields),
        sign);
  };
  return algebra_.Both(side(changes.removed, -1), side(changes.added, 1));
}

// One term for each input that changed: its change, joined to the new rows of the inputs before it and the old rows of
// those after. Old rows are the new ones less the change. If the changed inputs link to each other, the terms go no
// further, and the rest is joined to them all at once.
LazyRows Changes::OfInnerJoin(const PlanNode& node) {
  const Lookup::Inputs all = Lookup::AllInputsOf(node);
  Lookup::Inputs changed = all;
  std::erase_if(changed, [&](size_t input) { return NetOf(*node.inputs[input]).Count() == 0; });
  if (changed.empty()) return {WithSign(node.columns)};
  const Lookup::Inputs& reach = changed.size() > 1 && AreLinked(node, changed) ? changed : all;
  std::vector<LazyRows> terms;
  for (const size_t first : changed) {
    terms.push_back(
        lookup_.JoinOutward(node, NetOf(*node.inputs[first]), {first}, reach, [&](size_t input, const Wanted& wanted) {
          LazyRows rows = lookup_.Find(*node.inputs[input], wanted);
          if (input < first || !changed.contains(input)) return rows;
          return algebra_.Both(algebra_.Signed(std::move(rows), 1),
                               algebra_.Signed(algebra_.From(NetOf(*node.inputs[input])), -1));
        }));
  }
  LazyRows rows = algebra_.Both(std::move(terms));
  if (reach == all) return rows;
  return lookup_.JoinOutward(node, algebra_.Net(std::move(rows)), reach, all, [&](size_t input, const Wanted& wanted) {
    return lookup_.Find(*node.inputs[input], wanted);
  });
}

// The left rows that came or went meet the old right rows. Those that a change on the right touches lose what they had
// of the old right rows, and get what they have of the new.
LazyRows Changes::OfSidedJoin(const PlanNode& node) {
  const PlanNode& left = *node.inputs[0];
  const PlanNode& right = *node.inputs[1];
  const Held& left_change = NetOf(left);
  const Held& right_change = NetOf(right);
  const auto join = [&](LazyRows left_rows, LazyRows right_rows) {
    return algebra_.Extended(algebra_.Joined(std::move(left_rows), std::move(right_rows), *node.As<SidedJoin>()), {},
                             node.columns);
  };
  if (right_change.Count() == 0) {
    if (left_change.Count() == 0) return {WithSign(node.columns)};
    return join(algebra_.From(left_change), lookup_.Find(right, lookup_.PartnersAcross(node, 0, left_change)));
  }
  const Held touched = lookup_.FindExactly(left, lookup_.PartnersAcross(node, 1, right_change));
  const Held with_old =
      algebra_.Hold(algebra_.Both(algebra_.From(left_change), algebra_.Signed(algebra_.From(touched), -1)));
  if (with_old.Count() == 0) return {WithSign(node.columns)};
  const Held partners = lookup_.FindExactly(right, lookup_.PartnersAcross(node, 0, with_old));
  const Held old_partners = algebra_.Net(
      algebra_.Both(algebra_.Signed(algebra_.From(partners), 1), algebra_.Signed(algebra_.From(right_change), -1)));
  return algebra_.Both(
      join(algebra_.From(with_old),
           algebra_.Select(algebra_.Where(algebra_.From(old_partners), {IsPositive(Ref(Sign()))}), right.columns)),
      join(algebra_.Signed(algebra_.From(touched), 1), algebra_.From(partners)));
}

}  // namespace moulin::dynamic
