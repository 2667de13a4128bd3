#pragma once

// A view is bound with its owner's grants, which it so lends to its reader. The reader's session has no say in what its
// names mean, and the reader's expressions never meet a row that it leaves out.

#include <duckdb.hpp>
#include <string>

#include "sql/state/statement_state.h"

namespace moulin::sql {

void RegisterLentViews(duckdb::DatabaseInstance& database);

/// The query that stands for a view in what is being bound. Throws ForbiddenError unless that may read it.
std::string QueryToBind(StatementState& state, const catalog::ObjectRecord& view, bool is_past);

// A barrier is an operator on top of a lent view, which DuckDB's optimizer moves no filter through.

/// Before the optimizer: moves the filters that cannot tell of a row below the barriers, where they prune scans.
void PassHarmlessFilters(duckdb::Optimizer& optimizer, duckdb::unique_ptr<duckdb::LogicalOperator>& plan);
/// After it.
void RemoveBarriers(duckdb::unique_ptr<duckdb::LogicalOperator>& plan);

}  // namespace moulin::sql
