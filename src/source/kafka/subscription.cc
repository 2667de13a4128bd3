#include "source/kafka/subscription.h"

#include "common/format.h"
#include "common/text/secrets.h"
#include "common/text/text.h"
#include "kafka/settings.h"

namespace moulin::kafka {
namespace {

connector::Checkpoint StartOf(ObjectId table, const connector::Pipe& pipe) {
  return {table, Formatted("kafka-pipe/{:016x}", pipe.record.id.value)};
}

}  // namespace

Subscription::Subscription(table::Transaction& transaction, connector::Pipe of)
    : pipe(std::move(of)),
      copy(connector::CopyOf(transaction, pipe)),
      table(transaction.GetTable(copy.table)->record.id),
      topics(Topics::From(copy.source.address)),
      settings(topics.Settings(transaction)),
      group(PropertyOr(settings, kGroup)),
      started(!StartOf(table, pipe).Read(transaction.Snapshot()).empty()),
      conditions(connector::Conditions(pipe, *transaction.GetTable(copy.table))) {}

TopicPositions Subscription::Resumed(Client& client, const ClusterView& view, TopicPositions stored) const {
  if (started) return stored;
  const std::string fallback = Dereferenced(kOffsetReset, PropertyOr(settings, kOffsetReset));
  Start start{PropertyOr(pipe.state.options, kResetOption, "none"), Dereferenced(kGroup, group),
              EqualsIgnoreCase(fallback, "latest")};
  // The brokers were out of reach when the pipe was created, and what has arrived since must not be passed.
  if (pipe.record.version > 0) start.latest_at = pipe.record.created_at;
  return Started(client, view, start, std::move(stored));
}

std::vector<connector::CheckpointMove> Subscription::Moves(table::Transaction& transaction, const PositionStore& store,
                                                           const TopicPositions& positions) const {
  std::vector<connector::CheckpointMove> moves = store.MovesTo(transaction.Snapshot(), positions);
  if (!started) moves.push_back({StartOf(table, pipe), "", "started"});
  return moves;
}

}  // namespace moulin::kafka
