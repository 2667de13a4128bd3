#pragma once

#include "sql/parse/tokens.h"

namespace moulin::sql {

/// Throws InputError if the MERGE that starts at `tokens` has a WHEN clause after one of its kind without a condition.
/// In standard SQL such a clause never runs, but DuckDB's parser moves it ahead. It leaves `tokens` where they were.
void CheckClausesAreReachable(Tokens& tokens);

}  // namespace moulin::sql
