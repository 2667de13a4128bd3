#pragma once

#include "connector/pipe.h"
#include "kafka/topics.h"
#include "source/kafka/positions.h"

namespace moulin::kafka {

/// A pipe that loads topics, as one snapshot of the catalog has it.
struct Subscription {
  Subscription(table::Transaction& transaction, connector::Pipe of);

  PositionStore Store(const ClusterView& view) const { return {table, view.cluster, topics.names, group}; }

  /// `stored`, after the pipe's RESET_KAFKA_GROUP_OFFSETS if that has yet to be applied.
  TopicPositions Resumed(Client& client, const ClusterView& view, TopicPositions stored) const;
  /// Has the commit note that it has been applied.
  void NoteStarted(table::Transaction& transaction) const;

  connector::Pipe pipe;
  load::Copy copy;
  ObjectId table;
  Topics topics;
  Properties settings;
  /// As the user gave it, if at all.
  std::string group;
  bool started = false;
  std::string conditions;
};

}  // namespace moulin::kafka
