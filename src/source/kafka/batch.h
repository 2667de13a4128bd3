#pragma once

#include <vector>

#include "load/feed/feed_tracker.h"
#include "load/ledger/rejections.h"
#include "source/kafka/fetch.h"
#include "source/kafka/positions.h"

namespace moulin::pipe::kafka {

struct BatchRules {
  /// Whether a bad message is set aside, and fails the batch, though the COPY does not continue on errors. Otherwise
  /// its partition waits at it.
  bool passes_bad_messages = false;
  int64_t messages_per_run = INT64_MAX;
  /// If not empty, the first message is bad for this reason.
  std::string refusal;
};

struct StagedBatch {
  /// One for each partition that had messages which it loaded or passed.
  std::map<Partition, FileOutcome> outcomes;
  Rejections rejections;
  /// Why the batch counts as failed. Empty if it does not.
  std::string failure;
  /// Where to go on. It is short of what was fetched in a partition that waits, and if bad messages were slow to find.
  Offsets next;
  /// The partitions that wait, and why.
  std::map<Partition, std::string> stops;
  /// Where a truncate has emptied the table, and when its message was written. The other partitions' later changes
  /// have to be read again.
  std::optional<std::pair<Partition, Millis>> truncate;
};

/// Throws InputError for a COPY that cannot load a topic.
void CheckCopy(table::Transaction& transaction, const Copy& copy);

/// It refers to its arguments.
Portion PortionOf(columnar::Engine& engine, const Run& run, const FileFormat& format);

/// What a Follower of the COPY's topics calls its source.
std::string FeedName(const Copy& copy);

/// Stages the fetched messages in `wanted`, in their partitions' order.
StagedBatch StageBatch(table::Transaction& transaction, const Copy& copy, const Survey& survey, const Fetched& fetched,
                       const Spans& wanted, const BatchRules& rules, Follower& follower, const LoadHooks& hooks);

/// After a batch's truncate: where each other partition has to start again, unless it has not got so far.
Offsets Rewound(Client& client, const Survey& survey, const StagedBatch& batch);

/// Adds a later outcome of the same partition.
void AddOutcome(FileOutcome& total, const FileOutcome& later);

/// Moves positions to where a batch ended, and then back to where they are `rewound`.
void Advance(Positions& positions, const Fetched& fetched, const Offsets& next, const Offsets& rewound, Millis now);

}  // namespace moulin::pipe::kafka
