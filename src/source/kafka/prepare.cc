#include <algorithm>

#include "kafka/cluster.h"
#include "kafka/settings.h"
#include "source/kafka/batch.h"
#include "source/kafka/kafka.h"
#include "source/kafka/subscription.h"

namespace moulin::kafka {
namespace {

/// Two such pipes would share the table's offsets, and each would get only some of the messages.
void CheckHasNoTwin(table::Transaction& transaction, const Subscription& own) {
  for (catalog::ObjectRecord& record : transaction.GetObjects().List(catalog::ObjectKind::kPipe)) {
    const connector::Pipe other = connector::Pipe::From(std::move(record));
    if (other.record.id == own.pipe.record.id || other.state.kind != connector::PipeKind::kKafkaToTable) continue;
    if (!table::SameName(connector::CopyOf(transaction, other).table, own.copy.table)) continue;
    const Topics topics = Topics::From(load::DecodeOrigin(other.state.source).kafka);
    const Properties settings = topics.Settings(transaction);
    const auto shared = std::ranges::find_first_of(topics.names, own.topics.names);
    if (shared == topics.names.end() || PropertyOr(settings, kGroup) != own.group ||
        PropertyOr(settings, kBrokers) != PropertyOr(own.settings, kBrokers)) {
      continue;
    }
    throw InputError(
        "pipe {} already loads topic {} into {} under the same group; name another group, or drop that pipe",
        other.Name(), *shared, own.copy.table.ToString());
  }
}

/// A pipe may be created during an outage, but not with settings that the brokers refuse.
void TryBrokers(table::Transaction& transaction, const Properties& settings, const std::function<void(Client&)>& work) {
  try {
    Client client(settings, Role::kConsumer, 10 * kSecond);
    work(client);
  } catch (const RefusedError& error) {
    throw InputError("{}", error.what());
  } catch (const UnavailableError&) {
    return;
  }
}

void PrepareSource(table::Transaction& transaction, const connector::Pipe& pipe) {
  const Subscription subscription(transaction, pipe);
  CheckCopy(transaction, subscription.copy);
  if (subscription.topics.start.Given() || subscription.topics.end.Given()) {
    throw InputError(
        "a pipe keeps its own offsets, so leave read_kafka's offsets and times empty; to say where it starts, set "
        "RESET_KAFKA_GROUP_OFFSETS");
  }
  CheckHasNoTwin(transaction, subscription);
  TryBrokers(transaction, subscription.settings, [&](Client& client) {
    const ClusterView view = ViewOf(client, subscription.topics.names);
    const PositionStore store = subscription.Store(view);
    const TopicPositions stored = store.Read(transaction.Snapshot());
    store.Move(transaction, stored, subscription.Resumed(client, view, stored));
    subscription.NoteStarted(transaction);
  });
}

void PrepareTarget(table::Transaction& transaction, const connector::Pipe& pipe) {
  TryBrokers(transaction, Topics::From(pipe.state.kafka).Settings(transaction), Connect);
}

}  // namespace

void PrepareKafkaPipe(table::Transaction& transaction, const connector::Pipe& pipe) {
  if (pipe.state.kind == connector::PipeKind::kStreamToKafka) return PrepareTarget(transaction, pipe);
  return PrepareSource(transaction, pipe);
}

}  // namespace moulin::kafka
