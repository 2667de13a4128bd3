#pragma once

#include "table/commit/pending_commit.h"
#include "table/read/table_view.h"

namespace moulin::table {

/// Minor optimizing: moves every change that is pending now into the base store, and its deltas into the binlog.
/// Writers go on meanwhile. Returns the table as it then is. If not `wait`, does nothing while other maintenance runs.
TablePtr Fold(const Lake& lake, ObjectId table, bool wait = true);

/// Brings the binlog up to the changes that are pending now. That is a fold, unless they are spread thinly over many
/// partitions, each of which would get new files. The base store is then left for later.
TablePtr LogChanges(const Lake& lake, ObjectId table);

/// The rows that this would add to the binlog. It takes no lock and writes nothing.
columnar::RowBuffer UnloggedChanges(const Lake& lake, const TablePtr& table);

/// The files of a fold, which wait for its commit.
struct Folded {
  PendingCommit::BaseSnapshot base;
  FileChanges binlog;
};

// The two halves of a fold, of a table with no inlined rows. The first needs no catalog, so it can run on another
// machine.
Folded WriteFold(const Lake& lake, NewFiles& files, const TablePtr& table);
/// False if the base store has changed, or the binlog has been extended, since `before`, which leaves the files of no
/// use.
bool CommitFold(const Lake& lake, NewFiles& files, const Table& before, const Folded& folded);

/// A fold inside a commit that has the write lock, so that the watermark is at the newest transaction.
void FoldInCommit(PendingCommit& commit);

/// The same for a table with a binlog and no rows, whose one pending transaction is `staged`. If each of those rows has
/// a key of its own they are their own deltas, and need not be read back and put in order. If not, they stay pending.
void FoldFirstLoad(PendingCommit& commit, const Staged& staged);

/// Makes staged rows a keyed table's only rows, as a transaction that commits directly to the base store. The binlog
/// gets the difference, key by key.
void OverwriteInCommit(PendingCommit& commit, const Staged& staged);

/// How much is waiting to be folded.
struct Backlog {
  int64_t transactions = 0;
  int64_t files = 0;
  int64_t rows = 0;
  /// The commits that wrote those files, and the first transaction of the last.
  int64_t appends = 0;
  TxnId first_of_last_append;
};
Backlog BacklogOf(const Lake& lake, const Table& table);

}  // namespace moulin::table
