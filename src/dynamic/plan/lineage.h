#pragma once

// Where the values of a source's row can end up in a query's result: a pure function of its plan.

#include "dynamic/plan/planner.h"

namespace moulin::dynamic {

/// One way from a table to the result. A row of the result has values of a source's row by this way only if it equals
/// that row in all of `copies`.
struct Flow {
  ObjectId source;
  /// By a column's place in the result, the source's column that it repeats.
  std::map<size_t, iceberg::Field> copies;
  /// Whether other columns have values that were made from the source's. Counts, sums and ranks are none.
  bool has_derived = true;
};

/// A source has none if its values only filter, or go into totals.
std::vector<Flow> FlowsOf(const RefreshPlan& plan);

}  // namespace moulin::dynamic
