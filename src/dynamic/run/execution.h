#pragma once

#include "dynamic/plan/planner.h"
#include "dynamic/run/algebra.h"
#include "table/commit/differences.h"
#include "table/resolve/row_changes.h"

namespace moulin::dynamic {

/// The ways to stage a refresh. Each returns what it did to the dynamic table itself.
struct Execution {
  QuerySession& session;
  table::Transaction& transaction;
  const RefreshPlan& plan;
  /// The version of each source that the table is to equal its query on.
  std::map<ObjectId, table::TablePtr> sources;
  ObjectId table;
  /// For each of the plan's nodes that keeps its rows.
  std::vector<ObjectId> hidden_tables;
  Piecing piecing;

  /// For a plan with a root, whose tables are as the last refresh left them.
  table::RowCounts Follow(std::map<ObjectId, table::RowChanges> changes) const;
  /// For a plan with a root, whose hidden tables are new.
  table::RowCounts Rebuild() const;
  /// For any plan, with no hidden tables.
  table::RowCounts RunAsWritten(const std::string& query) const;
};

}  // namespace moulin::dynamic
