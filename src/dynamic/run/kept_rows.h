#pragma once

#include "dynamic/run/changes.h"

namespace moulin::dynamic {

/// Computes the rows of the nodes that keep them in tables: groups, and the partitions of windows.
class KeptRows {
 public:
  KeptRows(Algebra& algebra, Lookup& lookup) : algebra_(algebra), lookup_(lookup) {}

  /// All of them, in the order in which they are best stored.
  LazyRows All(const PlanNode& node);
  /// The signed rows that bring `store` up to the change of the node's input. Some may cancel each other.
  Held ChangeOf(const PlanNode& node, Changes& changes, const Destination& store);

 private:
  /// Those that are wanted, by the keys of its input.
  LazyRows Compute(const PlanNode& node, const Wanted& wanted);
  /// The groups that `keys` has the keys of.
  LazyRows ComputeAgain(const PlanNode& node, const Held& keys);
  LazyRows MergeGroups(const PlanNode& node, const Held& old, const Held& partials);
  LazyRows ChangeOfGroups(const PlanNode& node, Changes& changes, const Destination& store);
  LazyRows ChangeOfPartitions(const PlanNode& node, Changes& changes, const Destination& store);

  Algebra& algebra_;
  Lookup& lookup_;
};

}  // namespace moulin::dynamic
