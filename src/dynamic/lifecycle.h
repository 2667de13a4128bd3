#pragma once

#include "dynamic/model/dynamic_table.h"

namespace moulin::dynamic {

/// Drops it with its table, which UNDROP can bring back as a plain one unless it is purged.
void Drop(table::Transaction& transaction, const DynamicTable& table, bool purge = false);

/// Within its database.
void Rename(table::Transaction& transaction, DynamicTable table, const std::string& name);

/// Purges its hidden tables for an erasure, and has its next refresh be full.
void StartAnew(catalog::Writer& writer, DynamicTable table, bool has_lost_rows);

}  // namespace moulin::dynamic
