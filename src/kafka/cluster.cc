#include "kafka/cluster.h"

#include <algorithm>
#include <array>
#include <span>

#include "common/format.h"
#include "common/text/text.h"
#include "common/threads/cancellation.h"

namespace moulin::kafka {
namespace {

using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Metadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

constexpr auto kNoError = RD_KAFKA_RESP_ERR_NO_ERROR;
constexpr int kStep = 50;

/// Whether the answer only means that a leader or a coordinator is being chosen, or is not yet known everywhere.
bool IsPassing(rd_kafka_resp_err_t code) {
  constexpr std::array kPassing = {RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE,
                                   RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION,
                                   RD_KAFKA_RESP_ERR_REPLICA_NOT_AVAILABLE,
                                   RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR,
                                   RD_KAFKA_RESP_ERR_FENCED_LEADER_EPOCH,
                                   RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH,
                                   RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE,
                                   RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE,
                                   RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS,
                                   RD_KAFKA_RESP_ERR_NOT_COORDINATOR,
                                   RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART,
                                   RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT,
                                   RD_KAFKA_RESP_ERR__TIMED_OUT,
                                   RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE,
                                   RD_KAFKA_RESP_ERR__TRANSPORT,
                                   RD_KAFKA_RESP_ERR__DESTROY_BROKER};
  return std::ranges::count(kPassing, code) > 0;
}

/// Calls `attempt` until it returns no error.
template <typename Attempt>
void Persist(Client& client, std::string_view purpose, const Attempt& attempt) {
  client.BeginWait();
  while (const rd_kafka_resp_err_t code = attempt()) {
    if (!IsPassing(code)) client.Fail(purpose, code);
    client.KeepWaiting(purpose);
    Sleep(std::chrono::milliseconds(kStep));
  }
}

/// Without a `topic`, of all that the client has opened.
Metadata MetadataOf(Client& client, rd_kafka_topic_t* topic) {
  Metadata metadata;
  // The call cannot be interrupted, so it gets longer only as far as a distant broker needs.
  int timeout = 2 * kStep;
  Persist(client, "connect", [&] {
    constexpr int kLongest = 1000;
    timeout = std::min(2 * timeout, kLongest);
    const rd_kafka_metadata_t* answer = nullptr;
    if (const auto code = rd_kafka_metadata(client.Handle(), 0, topic, &answer, timeout)) return code;
    metadata.reset(answer);
    const bool electing =
        topic != nullptr && answer->topic_cnt == 1 && answer->topics[0].err == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    return electing ? RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE : kNoError;
  });
  return metadata;
}

/// Has `send` make a request of the admin API, and `read` take its answer and return the first error in it.
template <typename Send, typename Read>
void Ask(Client& client, std::string_view purpose, const Send& send, const Read& read) {
  Persist(client, purpose, [&] {
    const Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue(rd_kafka_queue_new(client.Handle()));
    const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
        rd_kafka_AdminOptions_new(client.Handle(), RD_KAFKA_ADMIN_OP_ANY));
    rd_kafka_AdminOptions_set_request_timeout(options.get(), static_cast<int>(client.Patience()), nullptr, 0);
    send(options.get(), queue.get());
    while (true) {
      const Event event(rd_kafka_queue_poll(queue.get(), kStep));
      if (event)
        return rd_kafka_event_error(event.get()) != kNoError ? rd_kafka_event_error(event.get()) : read(*event);
      client.KeepWaiting(purpose);
    }
  });
}

PartitionList ListOf(const PartitionOffsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.number)->offset = offset;
  }
  return list;
}

PartitionList ListOf(const Spans& held, int64_t offset) {
  PartitionOffsets offsets;
  for (const auto& [partition, span] : held) offsets[partition] = offset;
  return ListOf(offsets);
}

/// `when` is a time, or one of librdkafka's names for the earliest and the latest.
PartitionOffsets ListOffsets(Client& client, const Spans& held, int64_t when,
                             rd_kafka_IsolationLevel_t isolation = RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED) {
  PartitionOffsets offsets;
  if (held.empty()) return offsets;
  const auto send = [&](rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* queue) {
    rd_kafka_error_destroy(rd_kafka_AdminOptions_set_isolation_level(options, isolation));
    rd_kafka_ListOffsets(client.Handle(), ListOf(held, when).get(), options, queue);
  };
  Ask(client, "list the offsets of topic " + held.begin()->first.topic, send, [&](rd_kafka_event_t& event) {
    size_t count = 0;
    const auto** infos = rd_kafka_ListOffsets_result_infos(rd_kafka_event_ListOffsets_result(&event), &count);
    for (const auto* info : std::span(infos, count)) {
      const rd_kafka_topic_partition_t* entry = rd_kafka_ListOffsetsResultInfo_topic_partition(info);
      if (entry->err != kNoError) return entry->err;
      // A partition without a leader keeps the value that it was asked with.
      if (when < 0 && entry->offset < 0) return RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
      offsets[{entry->topic, entry->partition}] = entry->offset;
    }
    return offsets.size() == held.size() ? kNoError : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
  });
  return offsets;
}

rd_kafka_resp_err_t ReadGroup(const rd_kafka_group_result_t* group, PartitionOffsets& offsets) {
  if (const rd_kafka_error_t* error = rd_kafka_group_result_error(group)) return rd_kafka_error_code(error);
  const rd_kafka_topic_partition_list_t* list = rd_kafka_group_result_partitions(group);
  for (const rd_kafka_topic_partition_t& entry : std::span(list->elems, list->cnt)) {
    if (entry.err != kNoError) return entry.err;
    if (entry.offset >= 0) offsets[{entry.topic, entry.partition}] = entry.offset;
  }
  return kNoError;
}

/// Absent if the topic has just gone.
std::optional<TopicId> IdOf(Client& client, const std::string& topic, int32_t broker) {
  std::optional<TopicId> id;
  const auto send = [&](rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* queue) {
    const char* name = topic.c_str();
    const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> names(
        rd_kafka_TopicCollection_of_topic_names(&name, 1));
    // Otherwise the request goes to the controller, which not every server of the protocol names.
    rd_kafka_AdminOptions_set_broker(options, broker, nullptr, 0);
    rd_kafka_DescribeTopics(client.Handle(), names.get(), options, queue);
  };
  Ask(client, "describe topic " + topic, send, [&](rd_kafka_event_t& event) {
    size_t count = 0;
    const auto** found = rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(&event), &count);
    if (count == 0 || rd_kafka_TopicDescription_error(found[0]) != nullptr) return kNoError;
    const rd_kafka_Uuid_t* uuid = rd_kafka_TopicDescription_topic_id(found[0]);
    id = {rd_kafka_Uuid_most_significant_bits(uuid), rd_kafka_Uuid_least_significant_bits(uuid)};
    return kNoError;
  });
  return id;
}

std::optional<int> PartitionsIn(const Client& client, const std::string& topic, const rd_kafka_metadata_t& metadata) {
  if (metadata.topic_cnt != 1 || metadata.topics[0].err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return std::nullopt;
  if (metadata.topics[0].err != kNoError) client.Fail("open topic " + topic, metadata.topics[0].err);
  return metadata.topics[0].partition_cnt;
}

/// A view whose spans are not filled in.
ClusterView Describe(Client& client, const std::vector<std::string>& topics) {
  ClusterView view;
  for (const std::string& topic : topics) {
    const Metadata metadata = MetadataOf(client, client.Topic(topic));
    const std::optional<int> partitions = PartitionsIn(client, topic, *metadata);
    if (!partitions || metadata->broker_cnt == 0) continue;
    const int32_t broker = metadata->orig_broker_id >= 0 ? metadata->orig_broker_id : metadata->brokers[0].id;
    const std::optional<TopicId> id = IdOf(client, topic, broker);
    if (!id) continue;
    view.topics[topic] = *id;
    for (int32_t number = 0; number < *partitions; ++number) view.held[{topic, number}] = {};
  }
  return view;
}

}  // namespace

void Connect(Client& client) { MetadataOf(client, nullptr); }

std::optional<int> CountPartitions(Client& client, const std::string& topic) {
  return PartitionsIn(client, topic, *MetadataOf(client, client.Topic(topic)));
}

void CheckSameTopics(Client& client, const ClusterView& view) {
  for (const auto& entry : view.topics) {
    if (Describe(client, {entry.first}).topics == decltype(view.topics){entry}) continue;
    throw UnavailableError("Kafka topic {} was deleted while it was being read", entry.first);
  }
}

ClusterView ViewOf(Client& client, const std::vector<std::string>& topics) {
  ClusterView view = Describe(client, topics);
  if (char* cluster = rd_kafka_clusterid(client.Handle(), static_cast<int>(client.Patience()))) {
    view.cluster = cluster;
    rd_kafka_mem_free(client.Handle(), cluster);
  }
  for (const auto& [partition, offset] : ListOffsets(client, view.held, RD_KAFKA_OFFSET_SPEC_EARLIEST)) {
    view.held[partition].first = offset;
  }
  for (const auto& [partition, offset] : ListOffsets(client, view.held, RD_KAFKA_OFFSET_SPEC_LATEST)) {
    view.held[partition].end = offset;
  }
  return view;
}

PartitionOffsets EndsOfOpenTopics(Client& client) {
  const Metadata metadata = MetadataOf(client, nullptr);
  Spans partitions;
  for (const rd_kafka_metadata_topic_t& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    if (topic.err != kNoError) continue;
    for (int32_t number = 0; number < topic.partition_cnt; ++number) partitions[{topic.topic, number}] = {};
  }
  return ListOffsets(client, partitions, RD_KAFKA_OFFSET_SPEC_LATEST);
}

bool IsCompacted(Client& client, const std::string& topic) {
  bool is_compacted = false;
  const auto send = [&](rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* queue) {
    const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
    rd_kafka_ConfigResource_t* resources = resource.get();
    rd_kafka_DescribeConfigs(client.Handle(), &resources, 1, options, queue);
  };
  Ask(client, "describe the settings of topic " + topic, send, [&](rd_kafka_event_t& event) {
    size_t count = 0;
    const auto** found =
        rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(&event), &count);
    if (count == 0 || rd_kafka_ConfigResource_error(found[0]) != kNoError) return kNoError;
    const auto** entries = rd_kafka_ConfigResource_configs(found[0], &count);
    for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
      const char* value = rd_kafka_ConfigEntry_value(entry);
      if (std::string_view(rd_kafka_ConfigEntry_name(entry)) != "cleanup.policy" || value == nullptr) continue;
      is_compacted = std::ranges::count(Split(value, ','), "compact") > 0;
    }
    return kNoError;
  });
  return is_compacted;
}

std::string MissingTopic(const ClusterView& view, const std::vector<std::string>& topics) {
  const auto missing = std::ranges::find_if(topics, [&](const auto& topic) { return !view.topics.contains(topic); });
  return missing == topics.end() ? "" : Formatted("Kafka has no topic '{}'; check its name, or create it", *missing);
}

PartitionOffsets OffsetsAtTime(Client& client, const Spans& held, Millis time) {
  PartitionOffsets offsets = ListOffsets(client, held, time);
  for (auto& [partition, offset] : offsets) {
    const Span& span = held.at(partition);
    if (offset < 0 || offset > span.end) offset = span.end;
  }
  return offsets;
}

PartitionOffsets UncommittedEnds(Client& client, const Spans& held) {
  return ListOffsets(client, held, RD_KAFKA_OFFSET_SPEC_LATEST, RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED);
}

PartitionOffsets GroupOffsets(Client& client, const std::string& group, const Spans& held) {
  PartitionOffsets offsets;
  if (held.empty()) return offsets;
  const auto send = [&](rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* queue) {
    auto* request = rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), ListOf(held, RD_KAFKA_OFFSET_INVALID).get());
    rd_kafka_ListConsumerGroupOffsets(client.Handle(), &request, 1, options, queue);
    rd_kafka_ListConsumerGroupOffsets_destroy(request);
  };
  Ask(client, "read the offsets of group " + group, send, [&](rd_kafka_event_t& event) {
    size_t count = 0;
    const auto* result = rd_kafka_event_ListConsumerGroupOffsets_result(&event);
    return ReadGroup(*rd_kafka_ListConsumerGroupOffsets_result_groups(result, &count), offsets);
  });
  return offsets;
}

void SetGroupOffsets(Client& client, const std::string& group, const PartitionOffsets& offsets) {
  const auto send = [&](rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* queue) {
    auto* request = rd_kafka_AlterConsumerGroupOffsets_new(group.c_str(), ListOf(offsets).get());
    rd_kafka_AlterConsumerGroupOffsets(client.Handle(), &request, 1, options, queue);
    rd_kafka_AlterConsumerGroupOffsets_destroy(request);
  };
  Ask(client, "commit the offsets of group " + group, send, [&](rd_kafka_event_t& event) {
    size_t count = 0;
    PartitionOffsets echoed;
    const auto* result = rd_kafka_event_AlterConsumerGroupOffsets_result(&event);
    return ReadGroup(*rd_kafka_AlterConsumerGroupOffsets_result_groups(result, &count), echoed);
  });
}

}  // namespace moulin::kafka
