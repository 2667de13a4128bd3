#pragma once

#include <string>
#include <vector>

#include "catalog/records.h"
#include "connector/checkpoint.h"
#include "kafka/client.h"
#include "kafka/partition.h"
#include "table/commit/transaction.h"

namespace moulin::kafka {

/// How far a table has loaded one partition.
struct Position {
  int64_t next_offset = 0;
  /// The timestamp of the last message loaded. Zero if there was none.
  Millis message_time = 0;
  Millis consumed_at = 0;

  bool operator==(const Position&) const = default;
};

/// How far a table has loaded some topics of a cluster under one group's name. They belong to the table, so they
/// outlast a pipe.
struct TopicPositions {
  std::map<Partition, Position> partitions;
  /// The topics that the offsets are in.
  std::map<std::string, TopicId> topics;

  bool operator==(const TopicPositions&) const = default;
  PartitionOffsets Next() const;
  /// What is left to load. Every partition of the view has a position.
  Spans Unread(const ClusterView& view) const;
};

/// The checkpoints that hold some positions: one for each topic.
struct PositionStore {
  ObjectId table;
  std::string cluster;
  std::vector<std::string> topics;
  std::string group;

  TopicPositions Read(catalog::Reader& reader) const;
  /// From where they are in `snapshot`.
  std::vector<connector::CheckpointMove> MovesTo(catalog::Reader& snapshot, const TopicPositions& after) const;
};

/// Messages that were never loaded and cannot be any more.
struct Loss {
  Partition partition;
  int64_t offset = 0;
  std::string error;
  /// Whether it is of all partitions of the topic.
  bool is_of_topic = false;
};

/// Gives every partition of the view a position that the brokers can serve, and returns what that passes over.
/// A partition that is new starts at its beginning.
std::vector<Loss> Reconcile(Client& client, const ClusterView& view, TopicPositions& positions);

/// How a pipe begins.
struct Start {
  /// RESET_KAFKA_GROUP_OFFSETS: none, valid, earliest, latest, or milliseconds since 1970.
  std::string reset;
  /// The group whose offsets on the brokers count where the table has none. May be empty.
  std::string group;
  /// Whether partitions with no offset anywhere start at the latest.
  bool from_latest = false;
  /// The time that "latest" means. Absent for now.
  std::optional<Millis> latest_at;
};

/// The positions of a new pipe, whose table has `stored`.
TopicPositions Started(Client& client, const ClusterView& view, const Start& start, TopicPositions stored);

}  // namespace moulin::kafka
