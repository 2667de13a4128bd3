#pragma once

#include "dynamic/plan/node.h"

namespace moulin::dynamic {

struct Grouped {
  PlanNodePtr node;
  /// Its columns for the keys, and then for the aggregates.
  Columns columns;
};

/// Groups `input`, and takes each aggregate apart into measures that can follow a change where there are any.
Grouped GroupBy(duckdb::ClientContext& context, ColumnMaker& maker, PlanNodePtr input, const std::vector<Expr>& keys,
                const std::vector<Expr>& aggregates);

/// Whether an aggregate's or a window function's value may depend on the order in which its rows come.
bool DependsOnOrder(const Expr& call);

}  // namespace moulin::dynamic
