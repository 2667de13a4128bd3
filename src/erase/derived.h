#pragma once

// What an erasure takes of the dynamic tables that are made from its table.

#include "dynamic/refresh.h"
#include "table/erase/erased_rows.h"

namespace moulin::erase {

/// Those that read a table, directly or through others, each after those that it reads.
std::vector<dynamic::DynamicTable> DerivedFrom(catalog::Reader& snapshot, const catalog::TableRecord& table);

/// Passes the rows of a dynamic table, in any of its versions, that may have a value of the rows that were erased from
/// its sources. Where the query does not tell those rows from others, it passes the others too.
table::RowTest TestOfDerived(table::Transaction& transaction, const dynamic::OpenSession& open_session,
                             const dynamic::DynamicTable& derived, const table::Table& table,
                             const std::map<ObjectId, table::ErasedRows>& erased);

}  // namespace moulin::erase
