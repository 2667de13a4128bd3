#pragma once

#include <string>
#include <vector>

#include "table/commit/pending_commit.h"
#include "table/lake/snapshot_archive.h"

namespace moulin::table {

/// As Draft::ExpireSnapshots, on shelves too. `whole` is the draft's table WithShelvedSnapshots, and `first_kept` is an
/// index there.
void ExpireBaseSnapshots(Draft& draft, const Table& whole, size_t first_kept, Millis grace);

/// Shelves what there is before the last thousand snapshots, or `snapshot.keep.min-count` if that is more.
void ShelveSnapshots(Draft& draft);

}  // namespace moulin::table
