#pragma once

#include <string>
#include <vector>

#include "table/commit/transaction.h"

namespace moulin::connector {

/// Where a source or a sink stands, as bytes that only it reads. It is kept for as long as its owner: a pipe, or a
/// table if it is to outlast the pipe.
struct Checkpoint {
  ObjectId owner;
  std::string name;

  /// Empty if there is none.
  std::string Read(catalog::Reader& reader) const { return reader.Checkpoint(owner, name); }
};

struct CheckpointMove {
  Checkpoint checkpoint;
  std::string from;
  std::string to;
};

/// Has the commit make the moves, with its rows. It conflicts if a checkpoint is no longer where its move starts, which
/// is what keeps two processes from taking the same changes.
void MoveOnCommit(table::Transaction& transaction, std::vector<CheckpointMove> moves);

}  // namespace moulin::connector
