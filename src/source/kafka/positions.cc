#include "source/kafka/positions.h"

#include <algorithm>

#include "catalog/json_encoding.h"
#include "common/format.h"
#include "common/text/text.h"
#include "kafka/cluster.h"

namespace moulin::kafka {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Position, next_offset, message_time, consumed_at)

namespace {

struct StoredTopic {
  /// Its two halves, if it is known.
  std::vector<int64_t> topic_id;
  std::map<int32_t, Position> partitions;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(StoredTopic, topic_id, partitions)

connector::Checkpoint CheckpointOf(const PositionStore& store, const std::string& topic) {
  return {store.table, Formatted("kafka/{}/{}/{}", store.cluster, topic, store.group)};
}

void Set(TopicPositions& positions, const Partition& partition, int64_t offset) {
  positions.partitions[partition] = {.next_offset = offset};
}

bool WasReplaced(const TopicPositions& positions, const std::string& topic, const TopicId& id) {
  const auto known = positions.topics.find(topic);
  // Brokers give their topics ids when they are upgraded.
  return known != positions.topics.end() && known->second != id && known->second != TopicId() && id != TopicId();
}

/// Also for partitions that the new topic lacks, as it may get them again.
void StartOver(TopicPositions& positions, const std::string& topic) {
  for (const auto& [partition, record] : positions.partitions) {
    if (partition.topic == topic) Set(positions, partition, 0);
  }
}

PartitionOffsets EndsAt(Client& client, const Spans& held, const std::optional<Millis>& time) {
  if (time) return OffsetsAtTime(client, held, *time);
  PartitionOffsets ends;
  for (const auto& [partition, span] : held) ends[partition] = span.end;
  return ends;
}

}  // namespace

PartitionOffsets TopicPositions::Next() const {
  PartitionOffsets next;
  for (const auto& [partition, record] : partitions) next[partition] = record.next_offset;
  return next;
}

Spans TopicPositions::Unread(const ClusterView& view) const {
  Spans unread;
  for (const auto& [partition, span] : view.held) unread[partition] = {partitions.at(partition).next_offset, span.end};
  return unread;
}

TopicPositions PositionStore::Read(catalog::Reader& reader) const {
  TopicPositions positions;
  for (const std::string& topic : topics) {
    const std::string text = CheckpointOf(*this, topic).Read(reader);
    if (text.empty()) continue;
    const auto stored = catalog::FromJson<StoredTopic>(text, "the offsets of Kafka topic " + topic);
    if (stored.topic_id.size() == 2) positions.topics[topic] = {stored.topic_id[0], stored.topic_id[1]};
    for (const auto& [number, position] : stored.partitions) positions.partitions[{topic, number}] = position;
  }
  return positions;
}

std::vector<connector::CheckpointMove> PositionStore::MovesTo(catalog::Reader& snapshot,
                                                              const TopicPositions& after) const {
  if (Read(snapshot) == after) return {};
  std::map<std::string, StoredTopic> stored;
  for (const auto& [topic, id] : after.topics) stored[topic].topic_id = {id.first, id.second};
  for (const auto& [partition, position] : after.partitions)
    stored[partition.topic].partitions[partition.number] = position;
  std::vector<connector::CheckpointMove> moves;
  for (const auto& [topic, value] : stored) {
    const connector::Checkpoint checkpoint = CheckpointOf(*this, topic);
    moves.push_back({checkpoint, checkpoint.Read(snapshot), catalog::ToJson(value)});
  }
  return moves;
}

std::vector<Loss> Reconcile(Client& client, const ClusterView& view, TopicPositions& positions) {
  std::vector<Loss> losses;
  std::set<std::string> unknown;
  for (const auto& [topic, id] : view.topics) {
    if (!positions.topics.contains(topic)) unknown.insert(topic);
    if (WasReplaced(positions, topic, id)) {
      losses.push_back({{topic, 0},
                        0,
                        Formatted("Kafka topic {} was deleted and created again, and what the old one held unread is "
                                  "lost; what follows is the new one's start",
                                  topic),
                        true});
      StartOver(positions, topic);
    }
    positions.topics[topic] = id;
  }
  PartitionOffsets uncommitted;
  for (const auto& [partition, held] : view.held) {
    if (!positions.partitions.contains(partition)) {
      Set(positions, partition, unknown.contains(partition.topic) ? held.first : 0);
    }
    int64_t& next = positions.partitions[partition].next_offset;
    if (next < held.first) {
      losses.push_back({partition, next,
                        Formatted("{}: offsets {} to {} were deleted before they were loaded; raise the topic's "
                                  "retention. What follows is offset {}",
                                  partition.Url(), next, held.first - 1, held.first)});
      next = held.first;
    }
    if (next <= held.end) continue;
    if (uncommitted.empty()) uncommitted = UncommittedEnds(client, view.held);
    if (next <= uncommitted.at(partition)) continue;
    // Without an id to say that the topic is the same, it is likelier to be new than to have been cut short.
    const int64_t resumed = view.topics.at(partition.topic) == TopicId() ? held.first : held.end;
    losses.push_back({partition, next,
                      Formatted("{} was loaded up to offset {}, but now ends at {}: its log was cut short or "
                                "replaced, and messages may be lost. What follows is offset {}",
                                partition.Url(), next, held.end, resumed)});
    next = resumed;
  }
  return losses;
}

TopicPositions Started(Client& client, const ClusterView& view, const Start& start, TopicPositions stored) {
  const bool resumes = start.reset == "none" || start.reset == "valid";
  Spans fresh;
  for (const auto& [topic, id] : view.topics) {
    const bool kept = resumes && stored.topics.contains(topic);
    // Without a reset, the first run finds and reports that the topic is another.
    if (kept && (start.reset == "none" || !WasReplaced(stored, topic, id))) continue;
    StartOver(stored, topic);
    stored.topics[topic] = id;
    for (const auto& entry : view.held) {
      if (entry.first.topic == topic && !kept) fresh.insert(entry);
    }
  }
  PartitionOffsets chosen =
      resumes && !start.group.empty() ? GroupOffsets(client, start.group, fresh) : PartitionOffsets();
  if (const std::optional<Millis> time = ParseInteger(start.reset)) {
    chosen = OffsetsAtTime(client, fresh, *time);
  } else if (start.reset == "latest" || (resumes && start.from_latest)) {
    chosen.merge(EndsAt(client, fresh, start.latest_at));
  }
  for (const auto& [partition, held] : fresh)
    Set(stored, partition, chosen.emplace(partition, held.first).first->second);
  if (start.reset == "valid") Reconcile(client, view, stored);
  return stored;
}

}  // namespace moulin::kafka
