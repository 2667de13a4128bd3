#pragma once

#include <memory>
#include <optional>
#include <string>

#include "sink/kafka/producer.h"
#include "sink/kafka/transactions.h"
#include "stream/consume.h"

namespace moulin::kafka {

/// How much of a stream a topic's committed readers have: all up to `from`, and some or all of the read from there.
struct DeliveryMark {
  /// The stream's, as a mark from before a reset says nothing of the reads after it.
  int64_t resets = 0;
  TxnId from;
  TxnId through;
  /// Of `through`, which tells it from a transaction that got the same number in a restored lake.
  Millis committed_at = 0;
  /// The transaction and offset of the last change, if there are more in the read. Zero if it is whole.
  std::pair<int64_t, int64_t> last;
  /// The table's last erasure after `through`, which gave initial rows and net changes other offsets.
  TxnId erasure;

  bool IsWhole() const { return last.second == 0; }
};

/// The one writer of a stream's changes to a topic: making it fences all earlier ones. With Kafka's transactions, it
/// commits a DeliveryMark with its messages. After it has thrown, it must be destroyed.
class TopicWriter {
 public:
  TopicWriter(const Properties& settings, const std::string& topic, ObjectId stream);

  /// Whether it was made with these.
  bool Suits(const Properties& settings, const std::string& topic) const;
  /// The topic's.
  int CountPartitions() { return AwaitTopic(client_, topic_); }
  /// Absent if nothing is known, as it always is without transactions.
  const std::optional<DeliveryMark>& Committed() const { return committed_; }

  /// Sends a read over the first `partitions`, but for what is committed already. `mark` is that of the whole read.
  /// Returns how many rows the read has, and how many bytes it sent.
  std::pair<int64_t, int64_t> Write(table::Transaction& transaction, const stream::StreamRead& read, bool debezium,
                                    int partitions, const DeliveryMark& mark);

 private:
  void Commit(Producer& producer, const DeliveryMark& mark);

  Properties settings_;
  std::string topic_;
  Client client_;
  std::optional<Transactions> transactions_;
  std::optional<DeliveryMark> committed_;
};

}  // namespace moulin::kafka
