#pragma once

#include <duckdb.hpp>
#include <functional>

#include "sql/exchange/exchange.h"

namespace moulin::sql {

using ParameterValues = duckdb::case_insensitive_map_t<duckdb::BoundParameterData>;
using BoundRun = std::function<void(duckdb::unique_ptr<duckdb::SQLStatement>, ParameterValues&)>;

/// Calls `run` with a copy of `statement` for each row of `parameters`, in order. A plain INSERT of one row is instead
/// made into a few of many rows. Columns go to the parameters of their names if all have one, and otherwise by place.
void ForEachBinding(const duckdb::SQLStatement& statement, const GivenRows& parameters, const BoundRun& run);

/// The columns and parameters of a statement that DuckDB has prepared.
Description DescriptionOf(duckdb::PreparedStatement& prepared);

}  // namespace moulin::sql
