#pragma once

// The optimizing service's tables in `information_schema`. docs/reference/system-tables.md describes them.

#include "sql/exchange/listing.h"
#include "table/commit/transaction.h"

namespace moulin::sql {

Listing TableOptimizing(table::Transaction& transaction);
Listing TableMetrics(table::Transaction& transaction);
Listing OptimizingHistory(table::Transaction& transaction);
Listing OptimizingQueue(table::Transaction& transaction);
Listing Optimizers(table::Transaction& transaction);

}  // namespace moulin::sql
