#pragma once

#include <string>
#include <vector>

#include "table/lake/lake.h"

namespace moulin::stream {

/// What one round did for one table or view.
struct Replicated {
  std::string name;
  /// Such as "copied a snapshot of 3 rows" or "dropped".
  std::string what;
  /// The source's transaction that the copy has reached.
  TxnId through;
  /// How far the source had gone on by the end of the round, and how long ago the first of those commits was.
  int64_t lag_transactions = 0;
  Millis lag = 0;
};

/// Brings the copy of a table, or of a database if `name.name` is empty, level with one snapshot of the source, in one
/// commit of the target. So the copy only ever shows states that the source has had, in their order, and a round that
/// is killed leaves nothing behind. Where the copy has got to is kept in the target's catalog.
///
/// A table is copied whole when it is new, has fallen behind the source's retention, was written by somebody else, or
/// has changes that cannot be told row by row. Returns an entry for each thing that changed.
std::vector<Replicated> ReplicateOnce(const table::Lake& source, const table::Lake& target, const catalog::Name& name);

/// Whether `target` has a copy that was made under this name.
bool IsReplicated(const table::Lake& target, const catalog::Name& name);

}  // namespace moulin::stream
