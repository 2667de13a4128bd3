#pragma once

#include "dynamic/run/changes.h"

namespace moulin::dynamic {

/// Computes the rows of the nodes that keep them in tables: groups, and the partitions of windows.
class KeptRows {
 public:
  /// DuckDB cannot spill the state of every aggregate and window, so they are computed in `slices` runs.
  KeptRows(Algebra& algebra, Lookup& lookup, int slices) : algebra_(algebra), lookup_(lookup), slices_(slices) {}

  /// All of them, in the order in which they are best stored.
  Rows All(const Node& node);
  /// The signed rows that bring `store` up to the change of the node's input. Some may cancel each other.
  Held ChangeOf(const Node& node, Changes& changes, const Store& store);

 private:
  /// Those that are wanted, by the keys of its input.
  Rows Compute(const Node& node, const Wanted& wanted);
  /// The groups that `keys` has the keys of.
  Rows ComputeAgain(const Node& node, const Held& keys);
  Rows MergeGroups(const Node& node, const Held& old, const Held& partials);
  Rows ChangeOfGroups(const Node& node, Changes& changes, const Store& store);
  Rows ChangeOfPartitions(const Node& node, Changes& changes, const Store& store);

  Algebra& algebra_;
  Lookup& lookup_;
  int slices_;
};

}  // namespace moulin::dynamic
