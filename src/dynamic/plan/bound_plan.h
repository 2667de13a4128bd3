#pragma once

#include <duckdb.hpp>
#include <duckdb/planner/binder.hpp>
#include <map>
#include <string>
#include <vector>

#include "table/lake/table.h"

namespace moulin::dynamic {

/// A query as DuckDB has bound it, before any optimizing.
struct BoundPlan {
  duckdb::shared_ptr<duckdb::Binder> binder;
  duckdb::unique_ptr<duckdb::LogicalOperator> plan;
  std::vector<std::string> names;
  std::vector<duckdb::LogicalType> types;
  /// The scans of the lake's tables as they are now, by their table indexes.
  std::map<duckdb::idx_t, table::TablePtr> tables;
  std::vector<catalog::ObjectRecord> views;
  /// A function that it calls whose value depends on more than its arguments. Empty if there is none.
  std::string unstable_call;
};

}  // namespace moulin::dynamic
