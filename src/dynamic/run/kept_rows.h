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
  Relation All(const PlanNode& node);
  /// The signed rows that bring `store` up to the change of the node's input. Some may cancel each other.
  Held ChangeOf(const PlanNode& node, Changes& changes, const Destination& store);

 private:
  int SlicesFor(const Groups& groups, int64_t rows) const;
  /// Runs `compute` on one slice of the keys' values after another.
  Relation InSlices(int slices, const std::vector<Expr>& keys,
                    const std::function<Relation(const std::vector<Expr>& tests)>& compute);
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
  /// What it may use besides DuckDB's share.
  int64_t memory_;
};

}  // namespace moulin::dynamic
