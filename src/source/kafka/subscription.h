#pragma once

#include "connector/pipe.h"
#include "kafka/topics.h"
#include "source/kafka/positions.h"

namespace moulin::pipe::kafka {

/// A pipe that loads topics, as one snapshot of the catalog has it.
struct Subscription {
  Subscription(table::Transaction& transaction, Pipe of);

  PositionStore Store(const Survey& survey) const { return {table, survey.cluster, topics.names, group}; }

  /// `stored`, after the pipe's RESET_KAFKA_GROUP_OFFSETS if that has yet to be applied.
  Positions Resumed(Client& client, const Survey& survey, Positions stored) const;
  /// Has the commit note that it has been applied.
  void NoteStarted(table::Transaction& transaction) const;

  Pipe pipe;
  Copy copy;
  ObjectId table;
  Topics topics;
  Properties settings;
  /// As the user gave it, if at all.
  std::string group;
  bool started = false;
  std::string conditions;
};

}  // namespace moulin::pipe::kafka
