#pragma once

#include "sql/duckdb/table_entry.h"
#include "table/commit/transaction.h"

namespace moulin::sql {

/// The target's columns, and then what was done to the row: INSERT, UPDATE or DELETE.
columnar::Fields ReturnedColumns(const Target& target);

/// Whether the merge rules can make a row other than it was inserted.
bool MergesInserts(const table::Table& table);

/// `returned`, with the values that the transaction now sees in the place of each inserted row's. A row that the rules
/// dropped whole is left out.
columnar::RowBuffer AsMerged(table::Transaction& transaction, const table::Table& table,
                             const columnar::RowBuffer& returned);

}  // namespace moulin::sql
