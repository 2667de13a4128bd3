#pragma once

// What other engines are shown of a table.

#include <string>

#include "table/lake/lake.h"

namespace moulin::table {

/// The table with what is pending folded, unless all of that is younger than its `rest.max-staleness`.
TablePtr FreshTable(const Lake& lake, catalog::Reader& snapshot, const catalog::TableRecord& record);

/// The folder in which other engines write what their commit hands over and Moulin then replaces. With its slash.
std::string IncomingFolder(const iceberg::TableMetadata& store);

/// Properties that steer other engines' writes. They are shown beside a store's own, and never stored.
Properties ServedProperties(const Table& table, Store store);

}  // namespace moulin::table
