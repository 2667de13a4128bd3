#pragma once

// What the rest of Moulin calls of its Kafka support. Source::kafka and PipeState::kafka are in this folder's encoding.

#include <memory>
#include <string>
#include <vector>

#include "connector/pipe.h"
#include "connector/source.h"

namespace moulin::kafka {

/// A connection's settings under librdkafka's names. Throws InputError for any that are unknown or cannot work.
Properties CheckKafkaSettings(const Properties& given);

/// "kafka:" and the topic of a source or target.
std::string KafkaName(const std::string& encoded);
/// The connection that a source or target uses. Empty if it names its brokers itself.
std::string KafkaConnection(const std::string& encoded);

/// A topic's messages as rows, without a table. They are fetched as they are read, and no offset moves.
struct TopicPreview {
  format::LoadTarget target;
  columnar::RowSourcePtr rows;
};
TopicPreview PreviewOfKafka(table::Transaction& transaction, const load::Origin& source);

/// A manual COPY from a topic.
std::vector<load::LoadOutcome> CopyFromKafka(table::Transaction& transaction, const load::Copy& copy,
                                             const load::LoadHooks& hooks);

/// Called in the transaction that creates a pipe which loads a topic or writes one. Throws InputError if it cannot
/// work.
void PrepareKafkaPipe(table::Transaction& transaction, const connector::Pipe& pipe);
std::unique_ptr<connector::ChangeSource> NewKafkaSourceFeed();
/// ALTER PIPE SKIP: passes what the pipe waits at in the partition with this URL, or else where it has waited longest.
/// Returns what that was. The caller holds the pipe's lock.
std::string SkipInKafka(const connector::PipeRun& run, const std::optional<std::string>& partition);
std::unique_ptr<connector::ChangeSource> NewKafkaTargetFeed();
/// DESC PIPE's `pipe_latency`, for a pipe that loads a topic.
std::string KafkaLatency(table::Transaction& transaction, const connector::Pipe& pipe);

}  // namespace moulin::kafka
