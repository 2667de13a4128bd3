#pragma once

#include "sql/exchange/listing.h"
#include "sql/state/statement_state.h"

namespace moulin::sql {

/// All that needs a person, oldest first. `moulin status`, the gauges and the dashboard read this table.
Listing Problems(StatementState& state);

}  // namespace moulin::sql
