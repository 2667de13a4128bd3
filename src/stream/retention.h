#pragma once

#include <optional>
#include <string>
#include <vector>

#include "table/lake/lake.h"

namespace moulin::stream {

/// What decides how much of a binlog goes. Each is the last transaction that the rule covers.
struct RetentionFacts {
  TxnId past_ttl;
  TxnId past_extension;
  TxnId over_bytes;
  TxnId over_count;
  /// How far each stream that is not stale has read.
  std::vector<TxnId> read_through;
};

struct Trim {
  TxnId through;
  /// The setting that takes it past a stream. Empty if it passes none.
  std::string forced_by;
};

Trim PlanTrim(const RetentionFacts& facts);

/// Trims a table's binlog as its settings and streams allow.
void TrimBinlog(const table::Lake& lake, ObjectId table);

}  // namespace moulin::stream
