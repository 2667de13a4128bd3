#pragma once

#include <string>

#include "sql/state/statement_state.h"

namespace moulin::sql {

// Which statements a session's rights allow. Each throws ForbiddenError. What their queries may read is
// sql/access/confinement.h's.

/// For one of our own, by what its Syntax declares.
void CheckOwnStatement(const SessionRights& rights, Right needed, const std::string& phrase);

/// For SQL that is about to be given to DuckDB, which carries out some of a PRAGMA even as it parses.
void CheckDuckDbStatements(StatementState& state, duckdb::ClientContext& context, const std::string& sql);

/// Whether it is an UPDATE or a DELETE of all rows, which uses no value of any table.
bool WritesBlindly(const duckdb::SQLStatement& statement);

}  // namespace moulin::sql
