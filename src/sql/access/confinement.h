#pragma once

#include <duckdb.hpp>
#include <string>
#include <string_view>

#include "sql/state/statement_state.h"
#include "volume/volume.h"

namespace moulin::sql {

// What a confined session's queries may read. It is enforced as DuckDB binds them, so it holds wherever the SQL came
// from: a statement, a view, a column's default, a pipe, or a string that query() is given.

/// Has each function that is not known to be harmless refuse confined sessions, and keeps them from naming a file as a
/// table. Call it once all functions are registered, and before any session runs.
void GuardFunctions(duckdb::ClientContext& context);

/// `query` as it may be stored for other sessions to run: bound under `rights`, even in one that is not confined.
std::string ConfinedQuery(const SessionRights& rights, const std::string& query);

/// The plan of a query inside another, for a table function's `bind_operator`. `index` and `names` are as it gets them.
duckdb::unique_ptr<duckdb::LogicalOperator> BindInnerQuery(duckdb::Binder& binder, const std::string& query,
                                                           duckdb::idx_t index, duckdb::vector<std::string>& names);

/// Throws ForbiddenError if the rights are confined. `what` starts the message.
void RefuseIfConfined(const SessionRights& rights, std::string_view what);

/// Throws ForbiddenError unless the rights that hold have the privilege on the volume, and cover its folder and
/// wherever the chosen files link to.
void CheckVolume(StatementState& state, Privilege privilege, const catalog::Name& name,
                 const volume::FileChoice& choice = {});

}  // namespace moulin::sql
