#pragma once

#include <optional>

#include "table/commit/pending_commit.h"
#include "table/commit/transaction.h"

namespace moulin::table {

/// Overrides a table's own snapshot.keep properties.
struct ExpiryRequest {
  /// Versions committed up to this time expire, and their files get no grace.
  std::optional<Millis> older_than;
  std::optional<int64_t> retain_last;
};

/// Expires old versions and the snapshots of all stores, then drops the change files that are past their TTL. None of
/// it goes below the retention floor: what retained versions and tags are read from. Running readers are covered
/// when files are deleted, by DeleteGarbage.
void ExpireInCommit(PendingCommit& commit, catalog::Reader& snapshot, const ExpiryRequest& request = {});

/// Has the versions of `table` from `txn` on outlive its snapshot.keep.duration for `holder`, up to its
/// snapshot.keep.max-extension. The hold ends with the holder, or when `txn` is absent.
void HoldVersions(catalog::Writer& writer, ObjectId holder, ObjectId table, std::optional<TxnId> txn);

/// Drops from the change store or the binlog the files that hold only transactions up to `through`.
void TrimLog(PendingCommit& commit, Store store, TxnId through);

/// Purges the tables that were dropped more than kDroppedTableAge ago.
void PurgeDroppedTables(const Lake& lake);

struct DeletedGarbage {
  int64_t count = 0;
  /// Whether more is due, which a reader holds.
  bool is_some_held = false;
};

/// Deletes the files that commits have made unreachable, once their grace is over and no reader or writer of ours
/// holds a snapshot from before. The caller holds no snapshot itself. If some cannot be deleted, it
/// throws once it has deleted those of other folders.
DeletedGarbage DeleteGarbage(const Lake& lake);

}  // namespace moulin::table
