#include "sink/kafka/transactions.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "common/threads/cancellation.h"

namespace moulin::kafka {
namespace {

using Failure = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;

/// The calls cannot be interrupted, but one that times out is resumed by the next.
constexpr int kStep = 500;

PartitionList FirstPartitionOf(const std::string& topic) {
  PartitionList list(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), 0);
  return list;
}

rd_kafka_error_t* FailureOf(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_NO_ERROR ? nullptr : rd_kafka_error_new(code, nullptr);
}

bool IsPassing(const rd_kafka_error_t* failure) {
  constexpr std::array kPassing = {RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT,
                                   RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE,
                                   RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS,
                                   RD_KAFKA_RESP_ERR_NOT_COORDINATOR,
                                   RD_KAFKA_RESP_ERR__TIMED_OUT,
                                   RD_KAFKA_RESP_ERR__TRANSPORT};
  if (rd_kafka_error_is_fatal(failure) != 0 || rd_kafka_error_txn_requires_abort(failure) != 0) return false;
  return rd_kafka_error_is_retriable(failure) != 0 || std::ranges::count(kPassing, rd_kafka_error_code(failure)) > 0;
}

rd_kafka_resp_err_t ReadNote(rd_kafka_event_t* answer, std::optional<Transactions::Note>& note) {
  if (const rd_kafka_resp_err_t code = rd_kafka_event_error(answer)) return code;
  size_t count = 0;
  const rd_kafka_group_result_t* group =
      *rd_kafka_ListConsumerGroupOffsets_result_groups(rd_kafka_event_ListConsumerGroupOffsets_result(answer), &count);
  if (const rd_kafka_error_t* error = rd_kafka_group_result_error(group)) return rd_kafka_error_code(error);
  const rd_kafka_topic_partition_list_t* list = rd_kafka_group_result_partitions(group);
  if (list == nullptr || list->cnt == 0) return RD_KAFKA_RESP_ERR_NO_ERROR;
  const rd_kafka_topic_partition_t& entry = list->elems[0];
  if (entry.offset >= 0 && entry.metadata_size > 0) {
    note = {entry.offset, {static_cast<const char*>(entry.metadata), entry.metadata_size}};
  }
  return entry.err;
}

}  // namespace

template <typename Call>
void Transactions::Persist(const std::string& purpose, const Call& call) {
  client_.BeginWait();
  while (const Failure failure{call()}) {
    if (!IsPassing(failure.get())) {
      client_.Fail(purpose, rd_kafka_error_code(failure.get()), rd_kafka_error_string(failure.get()));
    }
    client_.KeepWaiting(purpose);
    Sleep(std::chrono::milliseconds(10));
  }
}

Transactions::Transactions(Client& client, std::string topic)
    : client_(client), topic_(std::move(topic)), id_(client.Setting("transactional.id")) {
  Persist(Formatted("use transactions as {} (for brokers that have none, set enable.idempotence = false)", id_),
          [&] { return rd_kafka_init_transactions(client_.Handle(), kStep); });
}

Transactions::~Transactions() {
  if (open_) const Failure ignored(rd_kafka_abort_transaction(client_.Handle(), 2 * kStep));
}

std::optional<Transactions::Note> Transactions::LastNote() {
  const std::string purpose = "read the offset of group " + id_;
  std::optional<Note> note;
  Persist(purpose, [&] {
    const Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue(rd_kafka_queue_new(client_.Handle()));
    const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
        rd_kafka_AdminOptions_new(client_.Handle(), RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS));
    // The last producer's commit may still be on its way to the group.
    const Failure ignored(rd_kafka_AdminOptions_set_require_stable_offsets(options.get(), 1));
    auto* request = rd_kafka_ListConsumerGroupOffsets_new(id_.c_str(), FirstPartitionOf(topic_).get());
    rd_kafka_ListConsumerGroupOffsets(client_.Handle(), &request, 1, options.get(), queue.get());
    rd_kafka_ListConsumerGroupOffsets_destroy(request);
    while (true) {
      const Owned<rd_kafka_event_t, rd_kafka_event_destroy> answer(rd_kafka_queue_poll(queue.get(), kStep));
      if (answer) return FailureOf(ReadNote(answer.get(), note));
      client_.KeepWaiting(purpose);
    }
  });
  return note;
}

void Transactions::Begin() {
  Persist("begin a transaction as " + id_, [&] { return rd_kafka_begin_transaction(client_.Handle()); });
  open_ = true;
}

void Transactions::Commit(const Note& note) {
  const PartitionList list = FirstPartitionOf(topic_);
  rd_kafka_topic_partition_t& entry = list->elems[0];
  entry.offset = note.number;
  // The list frees it.
  entry.metadata = rd_kafka_mem_malloc(client_.Handle(), note.text.size());
  entry.metadata_size = note.text.size();
  std::memcpy(entry.metadata, note.text.data(), note.text.size());
  const Owned<rd_kafka_consumer_group_metadata_t, rd_kafka_consumer_group_metadata_destroy> group(
      rd_kafka_consumer_group_metadata_new(id_.c_str()));
  Persist(Formatted("commit an offset of group {} on topic {}", id_, topic_), [&] {
    // This one starts afresh after a timeout, so it gets long enough for a distant broker.
    return rd_kafka_send_offsets_to_transaction(client_.Handle(), list.get(), group.get(), 10 * kStep);
  });
  Persist("commit a transaction as " + id_, [&] { return rd_kafka_commit_transaction(client_.Handle(), kStep); });
  open_ = false;
}

}  // namespace moulin::kafka
