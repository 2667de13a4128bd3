#pragma once

#include <functional>
#include <string_view>

#include "stream/stream.h"
#include "table/resolve/scan_plan.h"

namespace moulin::stream {

/// The changes of a table that lie between some offsets and a transaction.
struct ChangeRange {
  /// The table as the reader sees it, whose columns the rows have.
  table::TablePtr table;
  /// A version of it whose binlog has every transaction up to `through`, but for those of `unlogged`.
  table::TablePtr folded;
  Offsets from;
  TxnId through;
  Units units;
  /// What the binlog will get, if a writer was in the way of the fold.
  columnar::RowBuffer unlogged;

  bool Wants(std::string_view unit) const { return !units || units->contains(std::string(unit)); }
};

/// A range of all units. Folds the table if its binlog has not reached `through`, unless that would have to wait.
ChangeRange RangeOf(table::Transaction& transaction, table::TablePtr table, Offsets from, TxnId through);

/// The rows of a range, with the change columns, in the order of transaction and offset. Units that are unseeded give
/// their present rows as inserts.
table::ScanPlan PlanChanges(const table::Lake& lake, const ChangeRange& range, ConsumeType type,
                            const columnar::Projection& projection);

/// The table's rows as they were at the range's offsets.
table::ScanPlan PlanRowsAtOffset(const table::Lake& lake, const ChangeRange& range);

/// Calls `visit` in order for each transaction and unit that has binlog rows in the range, possibly more than once,
/// until it returns false.
void ForEachUnread(const table::Lake& lake, const ChangeRange& range, ConsumeType type,
                   const std::function<bool(TxnId, std::string_view unit)>& visit);

/// The first transaction with binlog rows in the range.
std::optional<TxnId> FirstUnread(const table::Lake& lake, const ChangeRange& range);

/// Whether reading the range would give a row.
bool HasRows(const table::Lake& lake, const ChangeRange& range, ConsumeType type);
bool HasRows(const table::Lake& lake, const table::TableView& view);

}  // namespace moulin::stream
