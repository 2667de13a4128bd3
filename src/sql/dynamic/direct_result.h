#pragma once

#include <duckdb.hpp>
#include <duckdb/main/client_config.hpp>

#include "columnar/types.h"

namespace moulin::sql {

/// Ends a query's plan in `rows`, which DuckDB's threads call one at a time, in the place of a result that would be
/// held or handed over. Only rows that the plan sorts come in order.
duckdb::get_result_collector_t DirectResult(const columnar::RowSink& rows);

}  // namespace moulin::sql
