#pragma once

#include "table/commit/pending_commit.h"
#include "table/erase/file_rewrite.h"

namespace moulin::table {

/// Gives every snapshot of a store the replacements in the place of its files. Snapshots keep their ids, sequence
/// numbers and dates, so tags, versions and other engines' checkpoints hold. The entries of files that no snapshot
/// lists any more go too, as they have bounds. Returns whether that changed a snapshot.
///
/// The base store has its archived snapshots. `held` has the paths of all files that were listed.
bool RewriteHistory(PendingCommit& commit, Store store, const std::set<std::string>& held,
                    const Replacements& replacements);

}  // namespace moulin::table
