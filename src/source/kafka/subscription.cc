#include "source/kafka/subscription.h"

#include "common/format.h"
#include "common/text/secrets.h"
#include "common/text/text.h"
#include "kafka/settings.h"

namespace moulin::kafka {
namespace {

std::string MarkerOf(const connector::Pipe& pipe) { return Formatted("kafka-pipe/{:016x}", pipe.record.id.value); }

}  // namespace

Subscription::Subscription(table::Transaction& transaction, connector::Pipe of)
    : pipe(std::move(of)),
      copy(connector::CopyOf(transaction, pipe)),
      table(transaction.GetTable(copy.table)->record.id),
      topics(Topics::From(copy.source.kafka)),
      settings(topics.Settings(transaction)),
      group(PropertyOr(settings, kGroup)),
      started(!transaction.Snapshot().Offsets(table, MarkerOf(pipe)).empty()),
      conditions(connector::Conditions(pipe, *transaction.GetTable(copy.table))) {}

TopicPositions Subscription::Resumed(Client& client, const ClusterView& view, TopicPositions stored) const {
  if (started) return stored;
  const std::string fallback = Dereferenced(kOffsetReset, PropertyOr(settings, kOffsetReset));
  Start start{Lower(pipe.Options().reset_offsets), Dereferenced(kGroup, group), EqualsIgnoreCase(fallback, "latest")};
  // The brokers were out of reach when the pipe was created, and what has arrived since must not be passed.
  if (pipe.record.version > 0) start.latest_at = pipe.record.created_at;
  return Started(client, view, start, std::move(stored));
}

void Subscription::NoteStarted(table::Transaction& transaction) const {
  if (started) return;
  transaction.OnCommit([id = table, marker = MarkerOf(pipe)](catalog::Writer& writer, table::CommitInfo& info) {
    writer.PutOffset(id, marker, {.consumed_at = info.time});
  });
}

}  // namespace moulin::kafka
