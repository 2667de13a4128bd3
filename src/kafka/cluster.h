#pragma once

// Questions to a cluster. Each throws UnavailableError if it gets no answer.

#include <optional>
#include <string>
#include <vector>

#include "kafka/client.h"
#include "kafka/partition.h"

namespace moulin::kafka {

/// Returns once a broker has let us in.
void Connect(Client& client);

/// Absent if there is no such topic. A producer's asking creates it, where the brokers allow that.
std::optional<int> CountPartitions(Client& client, const std::string& topic);

ClusterView ViewOf(Client& client, const std::vector<std::string>& topics);

/// Throws UnavailableError if a topic has been replaced since the view, as what was read may then be of either.
void CheckSameTopics(Client& client, const ClusterView& view);

/// Where the partitions end, of those topics that the client has opened and that exist. Two requests ask for them all.
PartitionOffsets EndsOfOpenTopics(Client& client);

/// Whether the brokers keep only the last message of each key. False if they do not say.
bool IsCompacted(Client& client, const std::string& topic);

/// A message about the first of `topics` that the view lacks. Empty if it has them all.
std::string MissingTopic(const ClusterView& view, const std::vector<std::string>& topics);

/// The first offset in each partition whose message is not older than `time`, or else its end.
PartitionOffsets OffsetsAtTime(Client& client, const Spans& held, Millis time);

/// Where each partition ends, with the transactions that are still open.
PartitionOffsets UncommittedEnds(Client& client, const Spans& held);

/// Of the partitions for which the group has one.
PartitionOffsets GroupOffsets(Client& client, const std::string& group, const Spans& held);
void SetGroupOffsets(Client& client, const std::string& group, const PartitionOffsets& offsets);

}  // namespace moulin::kafka
