#pragma once

// Questions to a cluster. Each throws UnavailableError if it gets no answer.

#include <optional>
#include <string>
#include <vector>

#include "kafka/client.h"
#include "kafka/partition.h"

namespace moulin::pipe::kafka {

/// Returns once a broker has let us in.
void Connect(Client& client);

/// Absent if there is no such topic. A producer's asking creates it, where the brokers allow that.
std::optional<int> CountPartitions(Client& client, const std::string& topic);

Survey SurveyOf(Client& client, const std::vector<std::string>& topics);

/// Throws UnavailableError if a topic has been replaced since the survey, as what was read may then be of either.
void CheckSameTopics(Client& client, const Survey& survey);

/// A message about the first of `topics` that the survey lacks. Empty if it has them all.
std::string MissingTopic(const Survey& survey, const std::vector<std::string>& topics);

/// The first offset in each partition whose message is not older than `time`, or else its end.
Offsets OffsetsAtTime(Client& client, const Spans& held, Millis time);

/// Where each partition ends, with the transactions that are still open.
Offsets UncommittedEnds(Client& client, const Spans& held);

/// Of the partitions for which the group has one.
Offsets GroupOffsets(Client& client, const std::string& group, const Spans& held);
void SetGroupOffsets(Client& client, const std::string& group, const Offsets& offsets);

}  // namespace moulin::pipe::kafka
