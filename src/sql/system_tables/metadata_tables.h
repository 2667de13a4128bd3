#pragma once

#include <string>
#include <vector>

#include "sql/exchange/listing.h"
#include "table/commit/transaction.h"

namespace moulin::sql {

/// What may follow `t$`, or `t$change$` and `t$binlog$`: "snapshots", "files" and so on.
std::vector<std::string> MetadataTableNames();

/// Their columns are named as in Iceberg's metadata tables, where it has them.
Listing MetadataTable(table::Transaction& transaction, const table::Table& table, table::Store store,
                      const std::string& name);

}  // namespace moulin::sql
