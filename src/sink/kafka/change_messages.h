#pragma once

#include <functional>
#include <optional>

#include "sink/kafka/producer.h"
#include "stream/debezium.h"

namespace moulin::kafka {

/// Sends a stream's rows, which have the change columns, as messages whose key is a JSON object of the table's key.
class ChangeMessages {
 public:
  /// Unless `debezium`, a message is a row as a JSON object.
  ChangeMessages(table::Transaction& transaction, table::TablePtr table, bool debezium,
                 std::function<void(const ChangeMessage&)> send);

  void Send(duckdb::DataChunk& batch);
  void Finish();

 private:
  std::vector<ChangeMessage> ChangesOf(duckdb::DataChunk& batch) const;
  void SendEnvelopes(duckdb::DataChunk& batch, std::vector<ChangeMessage> changes);

  table::TablePtr table_;
  columnar::Fields columns_;
  std::optional<stream::DebeziumEncoder> encoder_;
  std::function<void(const ChangeMessage&)> send_;
  /// An UPDATE_BEFORE that the encoder holds until it has seen the next row.
  std::optional<ChangeMessage> before_;
};

}  // namespace moulin::kafka
