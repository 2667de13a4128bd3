#include "common/text/secrets.h"
#include "common/threads/cancellation.h"
#include "kafka/cluster.h"
#include "kafka/settings.h"
#include "source/kafka/kafka.h"
#include "source/kafka/loading.h"

namespace moulin::kafka {
namespace {

class SourceFeed final : public connector::ChangeSource {
 public:
  std::vector<load::LoadOutcome> Run(const connector::PipeRun& run) override {
    std::optional<Subscription> subscription;
    {
      table::Transaction transaction(run.lake);
      subscription = FindSubscription(transaction, run);
    }
    if (!subscription) return {};
    std::unique_ptr<Client> client = kept_.Take(subscription->settings, Role::kConsumer);
    const std::vector<std::string>& topics = subscription->topics.names;
    const ClusterView view = [&] {
      const ThreadBudget::Away waiting;
      return ViewOf(*client, topics);
    }();
    if (const std::string missing = MissingTopic(view, topics); !missing.empty()) throw UnavailableError("{}", missing);
    if (const auto known = std::exchange(topics_, view.topics); !known.empty() && known != topics_) {
      // The client remembers the old topic's leaders.
      client = kept_.Take(subscription->settings, Role::kConsumer);
    }
    const Deadline start = std::chrono::steady_clock::now();
    Loading loading(run, *client, view, *subscription);
    loading.Run(retries_.Due(run));
    if (loading.HasFailed()) retries_.Tried(start);
    TellGroup(*client, *subscription, view, loading.Reached(), run.lake.Now());
    kept_.Keep(std::move(client));
    return loading.TakeOutcomes();
  }

 private:
  /// For the tools that watch a group's lag. Nothing that is loaded depends on it, so a failure only delays it.
  void TellGroup(Client& client, const Subscription& subscription, const ClusterView& view,
                 const TopicPositions& reached, Millis now) {
    PartitionOffsets offsets = reached.Next();
    std::erase_if(offsets, [&](const auto& entry) { return !view.held.contains(entry.first); });
    if (offsets.empty() || offsets == told_ || now < quiet_until_) return;
    try {
      const std::string& group = subscription.group;
      SetGroupOffsets(client, group.empty() ? "moulin." + subscription.pipe.Name() : Dereferenced(kGroup, group),
                      offsets);
      told_ = std::move(offsets);
    } catch (const UnavailableError&) {
      quiet_until_ = now + kMinute;
    }
  }

  KeptClient kept_;
  connector::RetryTimer retries_;
  std::map<std::string, TopicId> topics_;
  PartitionOffsets told_;
  Millis quiet_until_ = 0;
};

}  // namespace

std::string SkipInKafka(const connector::PipeRun& run, const std::optional<std::string>& partition) {
  table::Transaction transaction(run.lake);
  const std::optional<Subscription> subscription = FindSubscription(transaction, run);
  if (!subscription) throw InputError("the pipe is INVALID; set PIPE_EXECUTION_PAUSED = false first");
  const connector::Pipe& pipe = subscription->pipe;
  std::vector<connector::Block> blocks = pipe.state.blocks;
  std::erase_if(blocks, [&](const connector::Block& block) {
    return block.place.empty() || (partition && block.place != partition);
  });
  if (blocks.empty()) {
    throw InputError("pipe {} waits at no message{}{}", pipe.Name(), partition ? " of " + *partition : "",
                     pipe.state.blocks.empty() ? "" : ": " + pipe.Reason());
  }
  const connector::Block block = std::ranges::min(blocks, {}, &connector::Block::since);
  Client client(subscription->settings, Role::kConsumer);
  const ClusterView view = ViewOf(client, subscription->topics.names);
  Loading(run, client, view, *subscription).Skip(block);
  return block.kind == connector::BlockKind::kBadMessage ? Formatted("{} offset {}", block.place, block.offset)
                                                         : "the lost messages of " + block.place;
}

std::unique_ptr<connector::ChangeSource> NewKafkaSourceFeed() { return std::make_unique<SourceFeed>(); }

}  // namespace moulin::kafka
