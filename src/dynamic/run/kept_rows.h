#pragma once

#include "dynamic/run/changes.h"

namespace moulin::dynamic {

/// Computes the rows of the nodes that keep them in tables: groups, and the partitions of windows.
class KeptRows {
 public:
  /// DuckDB cannot spill the state of every aggregate and window, so they are computed in `slices` runs.
  KeptRows(Algebra& algebra, Lookup& lookup, int slices, int64_t memory)
      : algebra_(algebra), lookup_(lookup), slices_(slices), memory_(memory) {}

  /// All of them, in the order in which they are best stored.
  LazyRows All(const PlanNode& node);
  /// The signed rows that bring `store` up to the change of the node's input. Some may cancel each other.
  Held ChangeOf(const PlanNode& node, Changes& changes, const Destination& store);

 private:
  int SlicesFor(const Groups& groups, int64_t rows) const;
  /// Runs `compute` on one slice of the keys' values after another.
  LazyRows InSlices(int slices, const std::vector<Expr>& keys,
                    const std::function<LazyRows(const std::vector<Expr>& tests)>& compute);
  /// Those that are wanted, by the keys of its input.
  LazyRows Compute(const PlanNode& node, const Wanted& wanted);
  /// The groups that `keys` has the keys of.
  LazyRows ComputeAgain(const PlanNode& node, const Held& keys);
  LazyRows MergeGroups(const PlanNode& node, const Held& old, const Held& partials);
  LazyRows ChangeOfGroups(const PlanNode& node, Changes& changes, const Destination& store);
  LazyRows ChangeOfPartitions(const PlanNode& node, Changes& changes, const Destination& store);

  Algebra& algebra_;
  Lookup& lookup_;
  int slices_;
  /// What it may use besides DuckDB's share.
  int64_t memory_;
};

}  // namespace moulin::dynamic
