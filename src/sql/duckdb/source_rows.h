#pragma once

#include <duckdb.hpp>

#include "sql/state/relation.h"

namespace moulin::sql {

/// A function that is NULL, unless TraceSourceRows gives it a meaning.
inline constexpr const char* kSourcePosition = "lake_source_position";

/// Where the last column of a query calls kSourcePosition, and each of its rows comes from one row of `source`, makes
/// that column the row's position. Unless the query orders its rows, they are put in that order, which joins lose.
void TraceSourceRows(duckdb::LogicalOperator& plan, const Relation& source);

}  // namespace moulin::sql
