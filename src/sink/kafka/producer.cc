#include "sink/kafka/producer.h"

#include <array>

#include "common/text/text.h"
#include "common/threads/cancellation.h"
#include "kafka/cluster.h"

namespace moulin::kafka {
namespace {

// Upper bounds of what the protocol adds, with our two headers.
constexpr int64_t kBytesAroundMessage = 160;
constexpr int64_t kBytesAroundRequest = 1024;

}  // namespace

int AwaitTopic(Client& client, const std::string& topic) {
  constexpr int kLooks = 30;
  for (int look = 0; look <= kLooks; ++look) {
    if (const int partitions = CountPartitions(client, topic).value_or(0); partitions > 0) return partitions;
    Sleep(std::chrono::milliseconds(100));
  }
  throw UnavailableError("{}", MissingTopic({}, {topic}));
}

Producer::Producer(Client& client, std::string topic, int partitions)
    : client_(client), topic_(std::move(topic)), partitions_(partitions) {
  const auto limit = [&](const char* name) { return ParseInteger(client.Setting(name)).value_or(0); };
  largest_ = {limit("batch.num.messages"),
              std::min(limit("batch.size"), limit("message.max.bytes")) - kBytesAroundRequest};
}

void Producer::Send(const ChangeMessage& change) {
  const int32_t partition = change.key.empty()
                                ? 0
                                : rd_kafka_msg_partitioner_murmur2(client_.Topic(topic_), change.key.data(),
                                                                   change.key.size(), partitions_, nullptr, nullptr);
  const int64_t bytes = std::ssize(change.key) + std::ssize(change.value) + kBytesAroundMessage;
  const auto request = waiting_.find(partition);
  if (request != waiting_.end() &&
      (request->second.messages >= largest_.messages || request->second.bytes + bytes > largest_.bytes)) {
    Flush();
  }
  rd_kafka_resp_err_t code = Enqueue(change, partition, bytes);
  if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
    Flush();
    code = Enqueue(change, partition, bytes);
  }
  Check(code);
  bytes_ += std::ssize(change.value);
}

rd_kafka_resp_err_t Producer::Enqueue(const ChangeMessage& change, int32_t partition, int64_t bytes) {
  Request& request = waiting_[partition];
  if (request.messages == 0) {
    const PartitionList list(rd_kafka_topic_partition_list_new(1));
    const rd_kafka_topic_partition_t* entry = rd_kafka_topic_partition_list_add(list.get(), topic_.c_str(), partition);
    Check(rd_kafka_pause_partitions(client_.Handle(), list.get()));
    Check(entry->err);
  }
  ++request.messages;
  request.bytes += bytes;
  const std::string transaction = std::to_string(change.transaction);
  const std::string offset = std::to_string(change.offset);
  return rd_kafka_producev(client_.Handle(), RD_KAFKA_VTYPE_RKT, client_.Topic(topic_), RD_KAFKA_VTYPE_MSGFLAGS,
                           RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_PARTITION, partition, RD_KAFKA_VTYPE_KEY,
                           change.key.empty() ? nullptr : change.key.data(), change.key.size(), RD_KAFKA_VTYPE_VALUE,
                           change.value.data(), change.value.size(), RD_KAFKA_VTYPE_HEADER, "moulin.transaction",
                           transaction.data(), std::ssize(transaction), RD_KAFKA_VTYPE_HEADER, "moulin.offset",
                           offset.data(), std::ssize(offset), RD_KAFKA_VTYPE_END);
}

void Producer::Flush() {
  const PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(waiting_.size())));
  for (const auto& [partition, request] : std::exchange(waiting_, {})) {
    rd_kafka_topic_partition_list_add(list.get(), topic_.c_str(), partition);
  }
  Check(rd_kafka_resume_partitions(client_.Handle(), list.get()));
  client_.BeginWait();
  constexpr int kStep = 50;
  for (int left = rd_kafka_outq_len(client_.Handle());
       rd_kafka_flush(client_.Handle(), kStep) != RD_KAFKA_RESP_ERR_NO_ERROR;) {
    if (rd_kafka_fatal_error(client_.Handle(), nullptr, 0) != RD_KAFKA_RESP_ERR_NO_ERROR)
      Check(RD_KAFKA_RESP_ERR__FATAL);
    if (const int now = rd_kafka_outq_len(client_.Handle()); now < std::exchange(left, now)) client_.BeginWait();
    client_.KeepWaiting("write topic " + topic_);
  }
  Check(client_.Undelivered());
}

void Producer::Check(rd_kafka_resp_err_t code) const {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE) {
    throw InputError(
        "a change is too large for Kafka topic {}; raise the topic's max.message.bytes and the connection's "
        "message.max.bytes, or lower its batch.size if the changes are small",
        topic_);
  }
  if (code == RD_KAFKA_RESP_ERR_INVALID_RECORD) {
    throw InputError("Kafka topic {} refuses the changes; if it is compacted, the table needs a primary key", topic_);
  }
  std::array<char, 512> reason{};
  const rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(client_.Handle(), reason.data(), reason.size());
  client_.Fail("write topic " + topic_, fatal != RD_KAFKA_RESP_ERR_NO_ERROR ? fatal : code, reason.data());
}

}  // namespace moulin::kafka
