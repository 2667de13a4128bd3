#pragma once

#include "sql/exchange/listing.h"
#include "sql/state/statement_state.h"

namespace moulin::sql {

/// The views that the statement may see, with the tables that each names. It reads only the catalog.
Listing ViewSources(StatementState& state);

}  // namespace moulin::sql
