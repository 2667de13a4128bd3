#include "dynamic/run/execution.h"

#include "dynamic/run/kept_rows.h"

namespace moulin::dynamic {

table::RowCounts Execution::Follow(std::map<ObjectId, table::RowChanges> changes) const {
  Algebra algebra(session, plan.maker, piecing);
  Lookup lookup(algebra, transaction.GetLake(), sources);
  KeptRows kept(algebra, lookup);
  Changes of_nodes(algebra, lookup, std::move(changes));
  for (size_t i = 0; i < plan.kept.size(); ++i) {
    const PlanNode& node = *plan.kept[i];
    const Destination store(algebra, transaction, hidden_tables.at(i), KeptColumns(node));
    Held change = kept.ChangeOf(node, of_nodes, store);
    store.Apply(algebra.From(change));
    lookup.Keep(node, store);
    of_nodes.Note(node, std::move(change));
  }
  const Destination result(algebra, transaction, table, plan.outputs);
  if (!plan.whole_construct.empty()) return result.Become(lookup.Find(*plan.root));
  return result.Apply(plan.root_is_kept ? algebra.From(kept.ChangeOf(*plan.root, of_nodes, result))
                                        : of_nodes.Of(*plan.root));
}

table::RowCounts Execution::Rebuild() const {
  Algebra algebra(session, plan.maker, piecing);
  Lookup lookup(algebra, transaction.GetLake(), sources);
  KeptRows kept(algebra, lookup);
  for (size_t i = 0; i < plan.kept.size(); ++i) {
    const PlanNode& node = *plan.kept[i];
    Held rows = algebra.Hold(kept.All(node));
    Destination(algebra, transaction, hidden_tables.at(i), KeptColumns(node)).Become(algebra.From(rows));
    lookup.Keep(node, std::move(rows));
  }
  return Destination(algebra, transaction, table, plan.outputs)
      .Become(plan.root_is_kept ? kept.All(*plan.root) : lookup.Find(*plan.root));
}

table::RowCounts Execution::RunAsWritten(const std::string& query) const {
  Algebra algebra(session, plan.maker, piecing);
  return Destination(algebra, transaction, table, {}).Become([&](const columnar::RowSink& sink) {
    session.Run(query, sink);
  });
}

}  // namespace moulin::dynamic
