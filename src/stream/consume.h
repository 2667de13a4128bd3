#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stream/changes.h"

namespace moulin::stream {

/// What one read of a stream covers.
struct StreamRead {
  Stream stream;
  ConsumeType type = ConsumeType::kDefault;
  ChangeRange range;
};

struct ReadLimits {
  /// As users spell them: partition paths, or the table's name.
  std::optional<std::vector<std::string>> units;
  /// Counts only transactions that have rows to read. Initial rows come whole.
  std::optional<int64_t> max_transactions;
  /// Stops at the table's last fold, so that the transaction need not give up its locks for another.
  bool only_folded = false;
};

/// Finds what a stream has not read, up to the transaction's snapshot, folding the table if need be.
/// Throws InputError if the stream is stale.
StreamRead OpenStream(table::Transaction& transaction, const Stream& stream, const ReadLimits& limits = {});

/// A table's rows as of a transaction, as a stream's initial rows, in an order that depends only on their values.
/// Throws InputError if the binlog lacks changes since then.
columnar::RowPieces InitialRowsAt(table::Transaction& transaction, const table::TablePtr& table, TxnId through);

/// Moves the stream past a read when the transaction commits. That commit conflicts if another has moved it first.
void Consume(table::Transaction& transaction, const StreamRead& read);

/// Moves a stream, or one unit, forward without reading. Throws InputError for a transaction that is behind it or
/// has not happened.
void Acknowledge(table::Transaction& transaction, const Stream& stream, TxnId through,
                 const std::optional<std::string>& unit);

/// The changes of a table in (after, through]. Throws InputError if the binlog does not have them all.
ChangeRange TableChanges(table::Transaction& transaction, const table::TablePtr& table, TxnId after, TxnId through);

}  // namespace moulin::stream
