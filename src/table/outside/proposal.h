#pragma once

// The metadata that another engine proposes, as a definition of ours. These throw InputError for what Moulin's own
// CREATE TABLE and ALTER TABLE would refuse.

#include "table/lake/table.h"

namespace moulin::table {

/// For a new table. Its identifier fields become its primary key.
Definition ProposedDefinition(const iceberg::TableMetadata& proposed);

/// If `replaces_rows`, a column of a table without a key or a binlog may take any type.
Definition ProposedDefinition(const Table& table, const iceberg::TableMetadata& proposed, bool replaces_rows);

}  // namespace moulin::table
