#pragma once

// How a query is kept current: a pure function of its bound plan.

#include "dynamic/plan/bound_plan.h"
#include "dynamic/plan/node.h"

namespace moulin::dynamic {

struct Source {
  table::TablePtr table;
  /// Those that a refresh reads.
  columnar::Fields columns;
};

struct RefreshPlan {
  std::vector<std::string> names;
  std::vector<duckdb::LogicalType> types;
  /// The places of columns that are never NULL, and in which no two rows are alike. Empty if none are known.
  std::vector<size_t> key;
  std::vector<Source> sources;
  std::vector<catalog::ObjectRecord> views;

  /// What makes its result depend on more than the lake's tables, as in "calls now()". Empty if nothing does.
  std::string instability;
  /// The construct that has to see all rows at each refresh. Empty if there is none.
  std::string whole_construct;

  /// Null if the query can only be run as it is written. With a whole construct, only what lies below that follows
  /// changes.
  PlanNodePtr root;
  Columns outputs;
  /// The nodes that keep their rows in tables of their own, each after those that it reads.
  std::vector<const PlanNode*> kept;
  /// Whether the root keeps its rows too, and in the dynamic table itself.
  bool root_is_kept = false;
  ColumnMaker maker;

  /// Differs if the rows that were stored under another plan might not suit this one.
  std::string fingerprint;
};

RefreshPlan PlanRefresh(duckdb::ClientContext& context, BoundPlan query);

}  // namespace moulin::dynamic
