#pragma once

// What an erasure takes of the dynamic tables that are made from its table.

#include "dynamic/refresh.h"
#include "table/erase/erased_rows.h"

namespace moulin::erase {

/// Those that read a table or have read it, directly or through others, each after those that it reads.
std::vector<dynamic::DynamicTable> DerivedFrom(catalog::Reader& snapshot, const catalog::TableRecord& table);

/// What goes from one table.
struct Found {
  Found(const table::Lake& lake, catalog::Reader& snapshot, const table::Table& table, table::RowTest row_test)
      : test(std::move(row_test)), rows(lake, snapshot, table, test) {}

  table::RowTest test;
  table::ErasedRows rows;
  /// Whether the test is the statement's condition.
  bool is_asked_for = true;
  /// Whether other rows go too, as a query does not tell them from those that must.
  bool takes_others = false;
};

/// Adds to `found`, which has its sources, the rows of a dynamic table that may have a value of theirs.
Found& FindDerivedRows(table::Transaction& transaction, const dynamic::OpenSession& open_session,
                       const dynamic::DynamicTable& derived, const table::Table& table,
                       std::map<ObjectId, Found>& found);

}  // namespace moulin::erase
