#include "connector/checkpoint.h"

#include "common/error.h"

namespace moulin::connector {

void MoveOnCommit(table::Transaction& transaction, std::vector<CheckpointMove> moves) {
  if (moves.empty()) return;
  transaction.OnCommit([moves = std::move(moves)](catalog::Writer& writer, table::CommitInfo& /*info*/) {
    for (const auto& [checkpoint, from, to] : moves) {
      if (checkpoint.Read(writer) != from)
        throw ConflictError("conflict: another load took the same messages or changes first");
      if (to != from) writer.PutCheckpoint(checkpoint.owner, checkpoint.name, to);
    }
  });
}

}  // namespace moulin::connector
