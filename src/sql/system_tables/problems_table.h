#pragma once

#include "sql/exchange/listing.h"
#include "table/commit/transaction.h"

namespace moulin::sql {

/// All that needs a person, oldest first. `moulin status`, the gauges and the dashboard read this table.
Listing Problems(table::Transaction& transaction);

}  // namespace moulin::sql
