#pragma once

#include <string>
#include <vector>

#include "common/threads/cancellation.h"
#include "table/commit/pending_commit.h"
#include "table/erase/erased_rows.h"

namespace moulin::table {

/// Takes rows out of all versions of a table that has no pending changes, and drops its statistics. If any of them
/// could be read, that is a transaction, which puts a delete of each key in the binlog. Returns the files that had some
/// and are not the table's to delete.
std::vector<std::string> EraseInCommit(PendingCommit& commit, catalog::Reader& snapshot, const ErasedRows& erased);

/// Ends the grace of all garbage in these folders.
void HastenGarbage(catalog::Writer& writer, const std::vector<std::string>& folders);

/// Deletes that garbage, the folders of purged tables, and these tables' orphans but for those that another engine may
/// still commit, which it adds to `spared`. It waits for the transactions that may still read them, and returns false
/// if `deadline` comes first. The caller holds no snapshot.
bool DeleteUnusedFiles(const Lake& lake, const std::set<ObjectId>& tables, const std::vector<std::string>& folders,
                       Deadline deadline, std::vector<std::string>& spared);

}  // namespace moulin::table
