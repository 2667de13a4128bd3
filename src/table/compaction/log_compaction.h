#pragma once

// Merging the small files of the binlog, and those of the change store that have been folded. Each merged file holds a
// run of whole transactions, in order.

#include <string>

#include "table/commit/manifest_edit.h"

namespace moulin::table {

/// Why a store's files are due to be merged, or nothing, also if the table lacks the store. It reads no data file.
std::string LogCompactionDue(const Lake& lake, const Table& table, Store store);

/// Merges the files that are due, or if `all`, every run of two or more that is worth it, in `replace` snapshots. It
/// changes no answer, and writers go on meanwhile. Returns what it did.
FileChanges CompactLog(const Lake& lake, ObjectId table, Store store, bool all = false);

}  // namespace moulin::table
