#include <algorithm>

#include "common/text/secrets.h"
#include "common/threads/parallel.h"
#include "kafka/cluster.h"
#include "kafka/registry_client.h"
#include "kafka/settings.h"
#include "kafka/shared_brokers.h"
#include "load/query/bound_query.h"
#include "source/kafka/first_table.h"
#include "source/kafka/latency.h"
#include "source/kafka/loading.h"
#include "source/kafka/manual_copy.h"
#include "source/kafka/raw_rows.h"
#include "source/kafka/set_aside.h"

namespace moulin::kafka {
namespace {

class KafkaSource final : public connector::ChangeSource {
 public:
  std::unique_ptr<connector::BatchReader> Read(const connector::PipeRun& run) override {
    loaded_through_.clear();
    const std::optional<Subscription> subscription = SubscriptionOf(run);
    if (!subscription) return nullptr;
    brokers_ = SharedBrokers::For(subscription->settings);
    interval_ = std::chrono::milliseconds(subscription->pipe.Options().interval);
    // A run that fails takes its client with it.
    std::shared_ptr<Client> client = brokers_->Borrow();
    const std::vector<std::string>& topics = subscription->topics.names;
    ClusterView view = [&] {
      const ThreadBudget::Away waiting;
      return ViewOf(*client, topics);
    }();
    if (const std::string missing = MissingTopic(view, topics); !missing.empty()) throw UnavailableError("{}", missing);
    const auto is_met = [&](const auto& topic) { return client->Meet(topic.first, topic.second); };
    while (!std::ranges::all_of(view.topics, is_met)) {
      client = std::make_shared<Client>(subscription->settings, ClientRole::kConsumer);
    }
    const auto done = [this, &run, client, subscription,
                       start = std::chrono::steady_clock::now()](const TopicReader& reader) {
      if (reader.HasFailed()) retries_.Tried(start);
      PartitionOffsets reached = reader.Reached().Next();
      std::erase_if(reached, [&](const auto& entry) { return !reader.View().held.contains(entry.first); });
      TellGroup(*client, *subscription, reached, run.lake.Now());
      if (reached.size() == reader.View().held.size()) loaded_through_ = std::move(reached);
      brokers_->GiveBack(client);
    };
    return std::make_unique<TopicReader>(run, *client, std::move(view), *subscription, retries_.Due(run), done);
  }

  bool IsQuiet(const table::Lake& lake) override {
    constexpr std::chrono::milliseconds kOldestLook(200);
    if (loaded_through_.empty() || (told_ != loaded_through_ && lake.Now() >= quiet_until_)) return false;
    return brokers_->StillEndAt(loaded_through_, std::min(interval_ / 4, kOldestLook));
  }

  /// `partition` is a URL. Without one, it is that which has waited longest.
  std::string Skip(const connector::PipeRun& run, const std::optional<std::string>& partition) override {
    using connector::Block;
    const std::optional<Subscription> subscription = SubscriptionOf(run);
    if (!subscription) throw InputError("the pipe is INVALID; set PIPE_EXECUTION_PAUSED = false first");
    const connector::Pipe& pipe = subscription->pipe;
    std::vector<Block> blocks = pipe.state.blocks;
    std::erase_if(blocks,
                  [&](const Block& block) { return block.place.empty() || (partition && block.place != partition); });
    if (blocks.empty()) {
      throw InputError("pipe {} waits at no message{}{}", pipe.Name(), partition ? " of " + *partition : "",
                       pipe.state.blocks.empty() ? "" : ": " + pipe.Reason());
    }
    const Block block = std::ranges::min(blocks, {}, &Block::since);
    Client client(subscription->settings, ClientRole::kConsumer);
    TopicReader reader(run, client, ViewOf(client, subscription->topics.names), *subscription, false, nullptr);
    reader.SkipOnly(block);
    CommitBatches(run, reader);
    return block.kind == connector::BlockKind::kBadMessage ? Formatted("{} offset {}", block.place, block.offset)
                                                           : "the lost messages of " + block.place;
  }

 private:
  static std::optional<Subscription> SubscriptionOf(const connector::PipeRun& run) {
    table::Transaction transaction(run.lake);
    return FindSubscription(transaction, run);
  }

  /// For the tools that watch a group's lag. Nothing that is loaded depends on it, so a failure only delays it.
  void TellGroup(Client& client, const Subscription& subscription, const PartitionOffsets& offsets, Millis now) {
    if (offsets.empty() || offsets == told_ || now < quiet_until_) return;
    try {
      const std::string& group = subscription.group;
      SetGroupOffsets(client, group.empty() ? "moulin." + subscription.pipe.Name() : Dereferenced(kGroup, group),
                      offsets);
      told_ = offsets;
    } catch (const UnavailableError&) {
      quiet_until_ = now + kMinute;
    }
  }

  std::shared_ptr<SharedBrokers> brokers_;
  std::chrono::milliseconds interval_{};
  /// Of all its partitions. Empty unless the last run ended well.
  PartitionOffsets loaded_through_;
  connector::RetryTimer retries_;
  PartitionOffsets told_;
  Millis quiet_until_ = 0;
};

/// Two such pipes would share the table's offsets, and each would get only some of the messages.
void CheckHasNoTwin(table::Transaction& transaction, const connector::Pipe& pipe, const catalog::Name& table,
                    const Topics& own, const Properties& own_settings) {
  for (const connector::Pipe& other : connector::AllPipes(transaction)) {
    if (other.record.id == pipe.record.id || other.state.source_type != kType) continue;
    if (!table::SameName(connector::CopyOf(transaction, other).table, table)) continue;
    const Topics topics = Topics::From(load::DecodeOrigin(other.state.origin).address);
    const Properties settings = topics.Settings(transaction);
    const auto shared = std::ranges::find_first_of(topics.names, own.names);
    const auto differ = [&](std::string_view name) {
      return PropertyOr(settings, name) != PropertyOr(own_settings, name);
    };
    if (shared == topics.names.end() || differ(kGroup) || differ(kBrokers)) continue;
    throw InputError(
        "pipe {} already loads topic {} into {} under the same group; name another group, or drop that pipe",
        other.Name(), *shared, table.name.empty() ? table.db : table.ToString());
  }
}

void PrepareSource(table::Transaction& transaction, const connector::Pipe& pipe, const load::LoadHooks& hooks) {
  const load::Copy copy = connector::CopyOf(transaction, pipe);
  const Topics topics = Topics::From(copy.source.address);
  const Properties settings = topics.Settings(transaction);
  CheckQuery(transaction, copy, hooks, RawColumns());
  CheckCopy(transaction, copy);
  if (topics.start.Given() || topics.end.Given()) {
    throw InputError(
        "a pipe keeps its own offsets, so leave read_kafka's offsets and times empty; to say where it starts, set "
        "RESET_KAFKA_GROUP_OFFSETS");
  }
  CheckHasNoTwin(transaction, pipe, copy.table, topics, settings);
  TryBrokers(settings, [&](Client& client) {
    const ClusterView view = ViewOf(client, topics.names);
    // Its offsets belong to its table, so without one it starts at its first run, as if from now.
    if (!copy.IntoDatabase() && !transaction.FindTable(copy.table)) return;
    const Subscription subscription(transaction, pipe);
    const PositionStore store = subscription.Store(view);
    const TopicPositions stored = store.Read(transaction.Snapshot());
    MoveOnCommit(transaction, subscription.Moves(transaction, store, subscription.Resumed(client, view, stored)));
  });
}

std::string ParseReset(const std::string& name, const std::string& value) {
  const auto time = ParseInteger(value);
  if (time && *time >= 0) return value;
  const std::string word = Lower(value);
  if (word == "none" || word == "valid" || word == "earliest" || word == "latest") return word;
  throw InputError("{} takes none, valid, earliest, latest or milliseconds since 1970, not '{}'", name, value);
}

std::string ParseBatchSize(const std::string& name, const std::string& value) {
  return std::to_string(ParseNumber(name, value, 1));
}

/// A password that a statement spelled out is not kept with its rejected messages. A pipe may still have it.
Properties WithRegistryPassword(table::Transaction& transaction, Properties settings) {
  if (!settings.contains(kRegistryUser) || settings.contains(kRegistryPassword)) return settings;
  for (const connector::Pipe& pipe : connector::AllPipes(transaction)) {
    if (pipe.state.source_type != kType) continue;
    Properties own = Topics::From(load::DecodeOrigin(pipe.state.origin).address).settings;
    const auto is_same = [&](std::string_view name) { return PropertyOr(own, name) == PropertyOr(settings, name); };
    if (is_same(kRegistryUrl) && is_same(kRegistryUser)) return own;
  }
  throw InputError("the schema registry's password was not kept with these messages; create a pipe that gives it");
}

load::LoadUnit UnitOfRejected(table::Transaction& transaction, const load::Origin& origin,
                              const catalog::LoadErrorRecord& rejected) {
  struct Owner {
    format::Arena bytes;
    Record record;
    MessageRange range;
    format::FileFormat format;
  };
  const auto owner = std::make_shared<Owner>();
  owner->record = TakenBack(rejected, owner->range.partition, owner->bytes);
  owner->range.records = {&owner->record, 1};
  owner->format =
      origin.address.empty()
          ? origin.format
          : WithRegistry(origin.format,
                         WithRegistryPassword(transaction, Topics::From(origin.address).Settings(transaction)));
  load::LoadUnit unit = UnitOf(transaction.GetLake().Engine(), owner->range, owner->format);
  unit.lane.reset();
  unit.messages = [owner] { return owner->range.Messages(); };
  return unit;
}

const bool kKafkaSourceRegistered = connector::RegisterSource({
    .name = kType,
    .noun = "topic",
    .purpose = "load a Kafka topic",
    .options = {{kMessagesOption, ParseBatchSize},
                {.name = kResetOption, .parse = ParseReset, .can_be_altered = false}},
    .open = [](const connector::Pipe& /*pipe*/) -> std::unique_ptr<connector::ChangeSource> {
      return std::make_unique<KafkaSource>();
    },
    .prepare = PrepareSource,
    .latency = KafkaLatency,
    .name_of = [](const load::Origin& origin) { return Topics::From(origin.address).Name(); },
    .connection_of = [](const load::Origin& origin) { return Topics::From(origin.address).connection; },
    .copy = CopyFromKafka,
    .create_table = CreateTableFromTopics,
    .unit_of = UnitOfRejected,
});

}  // namespace

}  // namespace moulin::kafka
