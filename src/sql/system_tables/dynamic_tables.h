#pragma once

#include <functional>

#include "sql/exchange/listing.h"
#include "table/commit/transaction.h"

namespace moulin::sql {

/// Those whose names pass, or all.
Listing DynamicTables(table::Transaction& transaction, const std::function<bool(const catalog::Name&)>& wanted = {});
Listing DynamicTableSources(table::Transaction& transaction);
Listing DynamicTableRefreshes(table::Transaction& transaction);

}  // namespace moulin::sql
