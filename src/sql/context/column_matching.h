#pragma once

// Applies column_fills.h to parsed statements, by giving them lists of columns.

#include <string>

#include "sql/context/context.h"

namespace moulin::sql {

/// Makes a pipe's INSERT or MERGE fill the columns that it filled `before`, which is what the last call returned, or is
/// empty. Throws InputError, with the remedy, if its values no longer suit the table.
std::string MatchColumns(Context& context, duckdb::SQLStatement& statement, const std::string& before);

/// Does the same, with no history, for an `INSERT INTO t$change SELECT *`. Leaves any other statement as it is.
void MatchChangeColumns(Context& context, duckdb::SQLStatement& statement);

}  // namespace moulin::sql
