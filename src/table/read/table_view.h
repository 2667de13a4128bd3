#pragma once

#include <optional>
#include <string>

#include "catalog/reader.h"
#include "table/lake/lake.h"
#include "table/read/staged.h"

namespace moulin::table {

/// The rows of a table as of one transaction: a base snapshot, the changes after it, and any that are staged.
struct TableView {
  TablePtr table;
  columnar::Fields columns;
  MergeRules rules;
  iceberg::SnapshotPtr base;  ///< Null if the base store has no rows yet.
  TxnId watermark;
  TxnId through;
  Staged staged;

  bool HasPendingChanges() const { return watermark < through; }
};

/// The transaction that a base snapshot shows. Zero for null.
TxnId WatermarkOf(const iceberg::SnapshotPtr& snapshot);

/// The table's newest committed rows.
TableView CurrentView(TablePtr table);
/// The base store alone.
TableView BaseView(TablePtr table);

// Time travel. A version has the columns that it was written with. These throw InputError, saying which versions
// there are, for one that has expired or has not happened.

TableView ViewAtTransaction(const Lake& lake, TablePtr table, catalog::Reader& snapshot, TxnId txn);
TableView ViewAtTime(const Lake& lake, TablePtr table, catalog::Reader& snapshot, Millis time);
TableView ViewAtTag(TablePtr table, const std::string& tag);

/// The base snapshot from which the table as of a transaction is read. Null if it is read from changes alone, and
/// absent if it cannot be read any more. `table` has its archived snapshots.
std::optional<iceberg::SnapshotPtr> BaseSnapshotFor(const Table& table, const catalog::TransactionRecord& transaction);

/// Whether the view is of a snapshot from before its table had a key, whose files are not in buckets.
bool PredatesKey(const TableView& view);

}  // namespace moulin::table
