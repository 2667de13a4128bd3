#pragma once

#include "dynamic/run/changes.h"

namespace moulin::dynamic {

/// Computes the rows of the nodes that keep them in tables: groups, and the partitions of windows.
class KeptRows {
 public:
  /// DuckDB cannot spill the state of every aggregate and window, so they are computed in `slices` runs.
  KeptRows(Algebra& algebra, Lookup& lookup, int slices) : algebra_(algebra), lookup_(lookup), slices_(slices) {}

  /// All of them, in the order in which they are best stored.
  Relation All(const PlanNode& node);
  /// The signed rows that bring `store` up to the change of the node's input. Some may cancel each other.
  Held ChangeOf(const PlanNode& node, Changes& changes, const Destination& store);

 private:
  /// Those that are wanted, by the keys of its input.
  Relation Compute(const PlanNode& node, const Wanted& wanted);
  /// The groups that `keys` has the keys of.
  Relation ComputeAgain(const PlanNode& node, const Held& keys);
  Relation MergeGroups(const PlanNode& node, const Held& old, const Held& partials);
  Relation ChangeOfGroups(const PlanNode& node, Changes& changes, const Destination& store);
  Relation ChangeOfPartitions(const PlanNode& node, Changes& changes, const Destination& store);

  Algebra& algebra_;
  Lookup& lookup_;
  int slices_;
};

}  // namespace moulin::dynamic
