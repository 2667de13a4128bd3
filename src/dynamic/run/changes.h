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
  void Note(const Node& node, Held change) { kept_[&node] = std::move(change); }

  /// Some may cancel each other.
  Rows Of(const Node& node);
  /// None do.
  const Held& NetOf(const Node& node);

 private:
  Rows Compute(const Node& node);
  Rows OfScan(const Node& node);
  Rows OfInnerJoin(const Node& node);
  Rows OfSidedJoin(const Node& node);

  Algebra& algebra_;
  Lookup& lookup_;
  std::map<ObjectId, table::RowChanges> of_sources_;
  std::map<const Node*, Held> kept_;
  std::map<const Node*, Held> net_;
};

}  // namespace moulin::dynamic
