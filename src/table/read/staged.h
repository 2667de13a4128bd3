#pragma once

#include <string>

#include "columnar/rows/row_source.h"
#include "table/read/files.h"

namespace moulin::table {

/// What a transaction has written to one table and not yet committed.
struct Staged {
  /// In order, with the staging columns. They may be in an earlier schema than the table has at commit.
  columnar::RowBuffer rows;
  /// Whether the table was emptied first.
  bool overwrite = false;
  /// What t$transactions will call it.
  std::string operation;

  // Only for a table without a key, whose rows are known by position.

  /// The rows of base files that were deleted.
  PositionsByFile dead;
  /// The positions in `rows` that are not rows of the table: images of old rows, and new rows deleted again.
  PositionsPtr not_live;

  bool Empty() const { return rows.Empty() && !overwrite; }
};

/// Staged rows as rows of the change store, with `columns`: numbered from 1, in transaction `txn`.
/// Rows that remove none are dated earlier by `doubt`, so that a jump of the clock takes them past no tombstone.
columnar::RowPieces Stamped(columnar::Engine& engine, const Staged& staged, const columnar::Fields& columns, TxnId txn,
                            Millis commit_time, Millis doubt = 0);

/// Checks rows, with the staging columns, before they are staged. Throws InputError, with the row's number, for an
/// action that is none of the four, a NULL in a key or NOT NULL column, or a value that Iceberg cannot hold.
/// In a table without a key, rows can remove others only `by_position`.
void CheckRows(const Table& table, const columnar::RowBuffer& rows, bool by_position = false);

/// Rows for the change store, with the change columns, as staged rows in the order of their two numbers.
columnar::RowBuffer OrderedChanges(columnar::Engine& engine, const Table& table, columnar::RowBuffer changes);

/// `pieces` with more columns after their own, each with one value throughout.
columnar::RowPieces WithConstants(columnar::RowPieces pieces,
                                  std::vector<std::pair<iceberg::Field, iceberg::Literal>> constants);

}  // namespace moulin::table
