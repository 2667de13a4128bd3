#pragma once

#include <string>
#include <vector>

#include "table/commit/pending_commit.h"
#include "table/lake/snapshot_archive.h"

namespace moulin::table {

/// As PendingCommit::ExpireSnapshots, on archive files too. `whole` is the pending commit's table
/// WithArchivedSnapshots, and `first_kept` is an index there.
void ExpireBaseSnapshots(PendingCommit& commit, const Table& whole, size_t first_kept, Millis grace);

/// Archives what there is before the last thousand snapshots, or `snapshot.keep.min-count` if that is more.
void ArchiveSnapshots(PendingCommit& commit);

/// Brings all archived snapshots back into the base store's metadata.
void Unarchive(PendingCommit& commit);

}  // namespace moulin::table
