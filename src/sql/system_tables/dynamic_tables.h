#pragma once

#include <functional>

#include "sql/exchange/listing.h"
#include "sql/state/statement_state.h"

namespace moulin::sql {

/// Those whose names pass, or all.
Listing DynamicTables(StatementState& state, const std::function<bool(const catalog::Name&)>& wanted = {});
Listing DynamicTableSources(table::Transaction& transaction);
Listing DynamicTableRefreshes(table::Transaction& transaction);

}  // namespace moulin::sql
