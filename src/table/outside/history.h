#pragma once

// The snapshots, branches and tags of another engine's commit.

#include <string>
#include <vector>

#include "table/commit/pending_commit.h"

namespace moulin::table {

/// Where a store's main branch stood.
struct Head {
  std::optional<SnapshotId> snapshot;
  int64_t last_sequence_number = 0;
};
Head HeadOf(const iceberg::TableMetadata& store);

/// `store` with its main branch set back to `head`. Throws ConflictError unless all that follows is Moulin's own.
iceberg::TableMetadata AsSeen(iceberg::TableMetadata store, const Head& head);

/// What a commit adds to the main branch. Its new snapshots there become one.
struct History {
  bool writes = false;
  /// Whether they do not follow the old ones, as when the table is replaced.
  bool starts_anew = false;
  SnapshotId id;
  std::string operation;
  /// What the writer said of itself, without counts.
  Properties summary;
  /// The manifest lists of all but the last, and the manifests that came with them.
  std::vector<std::string> metadata;
};

/// Throws InputError for what only a table without a key or a binlog allows: writing another branch, rolling back, and
/// expiring snapshots. Checks and syncs the files of snapshots that are kept as they are.
History ProposedHistory(const Lake& lake, const Table& table, const iceberg::TableMetadata& seen,
                        const iceberg::TableMetadata& proposed);

/// Gives the base store all the rest of the history that is proposed, once the new rows have their snapshot.
void TakeHistory(PendingCommit& commit, const iceberg::TableMetadata& seen, const iceberg::TableMetadata& proposed);

}  // namespace moulin::table
