#pragma once

// The table that holds a query's rows, and how it follows the query's columns.

#include "dynamic/model/dynamic_table.h"
#include "dynamic/plan/planner.h"

namespace moulin::dynamic {

/// How its user wants it stored.
struct Layout {
  std::vector<table::PartitionTerm> partitioning;
  Properties properties;
};

/// Throws InputError for a layout that does not suit the columns, or that would change the rows.
table::Definition DefinitionFor(const RefreshPlan& plan, const Layout& layout);

/// Gives the table the plan's columns, which a source's change may have altered. If its key holds no longer, another
/// table takes its place. Returns the one that there is then.
ObjectId FitTable(table::Transaction& transaction, const table::Table& table, const RefreshPlan& plan);

}  // namespace moulin::dynamic
