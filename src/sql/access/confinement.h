#pragma once

#include <duckdb.hpp>
#include <string>
#include <string_view>

#include "sql/state/session_rights.h"
#include "volume/volume.h"

namespace moulin::sql {

// What a confined session's queries may read. It is enforced as DuckDB binds them, so it holds wherever the SQL came
// from: a statement, a view, a column's default, a pipe, or a string that query() is given.

/// Has each function that is not known to be harmless refuse confined sessions, and keeps them from naming a file as a
/// table. Call it once all functions are registered, and before any session runs.
void GuardFunctions(duckdb::ClientContext& context);

/// `query` as it may be stored for other sessions to run: bound under `rights`, even in one that is not confined.
std::string ConfinedQuery(const SessionRights& rights, const std::string& query);

/// The rights that holds for what this thread is binding: the session's, or that of a ConfinedQuery.
const SessionRights& RightsToBind(duckdb::ClientContext& context);

/// Throws ForbiddenError if the rights are confined. `what` starts the message.
void RefuseIfConfined(const SessionRights& rights, std::string_view what);

/// Throws ForbiddenError unless the rights cover the volume's folder, and wherever the chosen files link to.
void CheckVolume(const SessionRights& rights, table::Transaction& transaction, const catalog::Name& name,
                 const volume::FileChoice& choice = {});

}  // namespace moulin::sql
