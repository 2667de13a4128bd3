#pragma once

// Where the values of a source's row can end up in a query's result: a pure function of its plan.

#include "dynamic/plan/planner.h"

namespace moulin::dynamic {

/// One way from a table to the result. A row of the result has values of a source's row by this way only if it has all
/// that `copies` make of that row.
struct Flow {
  ObjectId source;
  /// The source's columns, as the copies read them.
  std::vector<std::pair<Column, iceberg::Field>> fields;
  /// By a column's place in the result, its value, where that follows from the source's row alone.
  std::map<size_t, Expr> copies;
  /// Whether other columns have values that were made from the source's. Counts, sums and ranks are none.
  bool has_derived = true;
  /// Whether a row of the result shows that one row of the source met a condition.
  bool is_selected = false;
  /// Whether the same columns have rows that came another way.
  bool is_united = false;
};

/// A source has none if its values only filter, or go into totals.
std::vector<Flow> FlowsOf(const RefreshPlan& plan);

}  // namespace moulin::dynamic
