#pragma once

#include "dynamic/run/lookup.h"
#include "table/resolve/row_changes.h"

namespace moulin::dynamic {

/// Tells how the rows of a plan's nodes have changed, as signed rows, from how its sources' have.
class Changes {
 public:
  Changes(Algebra& algebra, Lookup& lookup, std::map<ObjectId, table::RowChanges> of_sources)
      : algebra_(algebra), lookup_(lookup), of_sources_(std::move(of_sources)) {}

  /// A node that keeps its rows must have been given their change before it is asked for.
  void Note(const PlanNode& node, Held change) { kept_[&node] = std::move(change); }

  /// Some may cancel each other.
  LazyRows Of(const PlanNode& node);
  /// None do.
  const Held& NetOf(const PlanNode& node);

 private:
  LazyRows Compute(const PlanNode& node);
  LazyRows OfScan(const PlanNode& node);
  LazyRows OfInnerJoin(const PlanNode& node);
  LazyRows OfSidedJoin(const PlanNode& node);

  Algebra& algebra_;
  Lookup& lookup_;
  std::map<ObjectId, table::RowChanges> of_sources_;
  std::map<const PlanNode*, Held> kept_;
  std::map<const PlanNode*, Held> net_;
};

}  // namespace moulin::dynamic
