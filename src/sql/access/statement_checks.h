#pragma once

#include <string>

#include "columnar/duckdb_fwd.h"
#include "sql/state/session_rights.h"

namespace moulin::sql {

// Which statements the rights allow. Each throws ForbiddenError. What their queries may read is engine/confinement.h's.

/// For one of our own, by the phrase of its Syntax.
void CheckOwnStatement(const SessionRights& rights, const std::string& phrase);

/// For SQL that is about to be given to DuckDB, which carries out some of a PRAGMA even as it parses.
void CheckDuckDbStatements(const SessionRights& rights, duckdb::ClientContext& context, const std::string& sql);

}  // namespace moulin::sql
