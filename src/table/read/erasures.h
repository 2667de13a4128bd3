#pragma once

// What readers of a table's history must know of its erasures. Each is a transaction, whose rows in the binlog are
// deletes that have only a key.

#include <set>

#include "catalog/reader.h"
#include "columnar/rows/row_source.h"

namespace moulin::table {

/// What t$transactions calls one.
inline constexpr const char* kEraseOperation = "ERASE";
/// In the summary of the snapshot that an erasure adds. Those before it have other files than they had.
inline constexpr const char* kErasureSummary = "moulin.erasure";

/// Those among the transactions in (after, through].
std::set<TxnId> ErasuresOf(catalog::Reader& snapshot, ObjectId table, TxnId after, TxnId through = TxnId(INT64_MAX));

/// `source` has the change columns.
columnar::RowSourcePtr WithoutTransactions(columnar::RowSourcePtr source, std::set<TxnId> transactions);

}  // namespace moulin::table
