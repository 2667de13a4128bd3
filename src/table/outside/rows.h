#pragma once

#include <memory>

#include "table/commit/pending_commit.h"
#include "table/outside/difference.h"
#include "table/outside/effects.h"

namespace moulin::table {

/// The rows of another engine's commit, which have been read and checked, and wait for the write lock.
class OutsideRows {
 public:
  virtual ~OutsideRows() = default;

  /// Adds exactly one snapshot to the store that was written, and a transaction if any row changes. The store may have
  /// moved on from the snapshot that the writer saw. Throws ConflictError if a row that it removed has been written
  /// since.
  virtual void AddTo(PendingCommit& commit, catalog::Reader& now) const = 0;

  /// May read the rows again.
  virtual RowEffects Effects(const Lake& lake) const = 0;
};

struct OutsideWrite {
  Store store = Store::kBase;
  /// What the writer started from. Null for an empty store.
  iceberg::SnapshotPtr seen;
  /// That of its snapshots: "append", "replace", "overwrite" or "delete".
  std::string operation;
  Difference difference;
  /// Whether it came as more than one snapshot, so that a later one may have changed the rows of an earlier.
  bool several_snapshots = false;
};

/// `table` has the definition that it will have after the commit. Throws InputError for rows that it cannot take.
std::unique_ptr<OutsideRows> ReadOutsideRows(const Lake& lake, const Table& table, OutsideWrite write);

}  // namespace moulin::table
