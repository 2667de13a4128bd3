#pragma once

#include <map>
#include <string>

#include "kafka/client.h"

namespace moulin::kafka {

/// A change as a message.
struct ChangeMessage {
  /// Empty for a table without a key.
  std::string key;
  std::string_view value;
  int64_t transaction = 0;
  int64_t offset = 0;
};

/// Sends changes to a topic. Whatever fails, each partition gets its changes in order and with no gap. It throws
/// InputError for a change that the topic cannot take, and UnavailableError if the brokers do not answer; after either,
/// its client must be destroyed.
///
/// librdkafka sends a partition's next request even though the last was refused. So a partition is paused while it is
/// given as many messages as fit in one request, and gets no more until that has been acknowledged.
class Producer {
 public:
  /// Spreads keys over the topic's first `partitions`, as Java's producer would.
  Producer(Client& client, std::string topic, int partitions);

  void Send(const ChangeMessage& change);
  /// Returns when the brokers have acknowledged all that was sent.
  void Flush();
  int64_t Bytes() const { return bytes_; }

 private:
  struct Request {
    int64_t messages = 0;
    int64_t bytes = 0;
  };

  rd_kafka_resp_err_t Enqueue(const ChangeMessage& change, int32_t partition, int64_t bytes);
  void Check(rd_kafka_resp_err_t code) const;

  Client& client_;
  std::string topic_;
  int partitions_;
  Request largest_;
  /// By partition. Each is paused.
  std::map<int32_t, Request> waiting_;
  int64_t bytes_ = 0;
};

/// How many partitions the topic has. Creates it, where the brokers do that on demand.
int AwaitTopic(Client& client, const std::string& topic);

}  // namespace moulin::kafka
