#pragma once

#include <string>
#include <vector>

#include "sql/exchange/listing.h"
#include "table/commit/transaction.h"

namespace moulin::sql {

/// Our tables in `information_schema`.
std::vector<std::string> SystemTableNames();
Listing SystemTableNamed(table::Transaction& transaction, const std::string& name);

/// Newest first. Only those of `cluster`, unless that is empty.
Listing JobHistory(table::Transaction& transaction, const std::string& cluster);

Listing VolumeDirectory(table::Transaction& transaction, const catalog::Name& name);
Listing LoadHistory(table::Transaction& transaction, const table::Table& table);
Listing LoadErrors(table::Transaction& transaction, const table::Table& table);

}  // namespace moulin::sql
