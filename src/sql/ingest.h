#pragma once

#include "sql/context/context.h"
#include "sql/exchange/exchange.h"

namespace moulin::sql {

/// Appends rows that are already as their table stores them, without a copy. False, with nothing done, for any others.
bool StageAsGiven(Context& context, const IngestTarget& target, const GivenRows& rows);

/// Makes `rows` the source rows of the context's statement, and returns the statement that writes them to `target`.
/// Columns match by name, and values are read as COPY reads those of a Parquet file: one that does not fit is an error.
Statement PlanIngest(Context& context, const IngestTarget& target, const GivenRows& rows);

/// As Session::FindIngestTarget, in the context's transaction.
std::pair<IngestTarget, Heading> FindIngestTarget(Context& context, std::vector<std::string> name);

}  // namespace moulin::sql
