#pragma once

#include <optional>
#include <string>
#include <vector>

#include "table/commit/transaction.h"

namespace moulin::stream {

/// Writes a stream's rows as Debezium's JSON messages without a schema, one a line. For one thread.
class DebeziumEncoder {
 public:
  DebeziumEncoder(table::Transaction& transaction, table::TablePtr table);

  /// The lines for the next batch of rows, which have the change columns. A pair may span two batches.
  std::string Encode(duckdb::DataChunk& batch);
  /// The line for a last UPDATE_BEFORE that had no UPDATE_AFTER, or nothing.
  std::string Finish();

 private:
  std::string Message(char operation, const std::string& before, const std::string& after, TxnId txn);

  table::Transaction& transaction_;
  table::TablePtr table_;
  std::vector<std::string> names_;
  std::optional<std::pair<std::string, TxnId>> before_;
  TxnId dated_;
  Millis commit_time_ = 0;
};

}  // namespace moulin::stream
