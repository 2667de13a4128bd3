#pragma once

#include <string>
#include <vector>

#include "sql/exchange/listing.h"
#include "sql/state/statement_state.h"

namespace moulin::sql {

/// Our tables in `information_schema`.
std::vector<std::string> SystemTableNames();
/// With the rows that what is being bound may see.
Listing SystemTableNamed(StatementState& state, const std::string& name);

/// Newest first. Only those of `cluster`, unless that is empty.
Listing JobHistory(StatementState& state, const std::string& cluster);

Listing VolumeDirectory(table::Transaction& transaction, const catalog::Name& name);
Listing LoadHistory(table::Transaction& transaction, const table::Table& table);
Listing LoadErrors(table::Transaction& transaction, const table::Table& table);

}  // namespace moulin::sql
