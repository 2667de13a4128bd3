#include "common/text/secrets.h"
#include "kafka/cluster.h"
#include "kafka/settings.h"
#include "source/kafka/kafka.h"
#include "source/kafka/loading.h"

namespace moulin::pipe {
namespace kafka {
namespace {

class SourceFeed final : public Feed {
 public:
  std::vector<FileOutcome> Run(const Pass& pass) override {
    std::optional<Subscription> subscription;
    {
      table::Transaction transaction(pass.lake);
      subscription = FindSubscription(transaction, pass);
    }
    if (!subscription) return {};
    std::unique_ptr<Client> client = kept_.Take(pass.lake.Engine(), subscription->settings, Role::kConsumer);
    const std::vector<std::string>& topics = subscription->topics.names;
    const Survey survey = [&] {
      const ThreadBudget::Away waiting;
      return SurveyOf(*client, topics);
    }();
    if (const std::string missing = MissingTopic(survey, topics); !missing.empty())
      throw UnavailableError("{}", missing);
    if (const auto known = std::exchange(topics_, survey.topics); !known.empty() && known != topics_) {
      // The client remembers the old topic's leaders.
      client = kept_.Take(pass.lake.Engine(), subscription->settings, Role::kConsumer);
    }
    const Deadline start = std::chrono::steady_clock::now();
    Loading loading(pass, *client, survey, *subscription);
    loading.Run(retries_.Due(pass));
    if (loading.HasFailed()) retries_.Tried(start);
    TellGroup(*client, *subscription, survey, loading.Reached(), pass.lake.Now());
    kept_.Keep(std::move(client));
    return loading.TakeOutcomes();
  }

 private:
  /// For the tools that watch a group's lag. Nothing that is loaded depends on it, so a failure only delays it.
  void TellGroup(Client& client, const Subscription& subscription, const Survey& survey, const Positions& reached,
                 Millis now) {
    Offsets offsets = reached.Next();
    std::erase_if(offsets, [&](const auto& entry) { return !survey.held.contains(entry.first); });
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
  Retries retries_;
  std::map<std::string, TopicId> topics_;
  Offsets told_;
  Millis quiet_until_ = 0;
};

}  // namespace
}  // namespace kafka

std::string SkipInKafka(const Pass& pass, const std::optional<std::string>& partition) {
  table::Transaction transaction(pass.lake);
  const std::optional<kafka::Subscription> subscription = kafka::FindSubscription(transaction, pass);
  if (!subscription) throw InputError("the pipe is INVALID; set PIPE_EXECUTION_PAUSED = false first");
  const Pipe& pipe = subscription->pipe;
  std::vector<Block> blocks = pipe.state.blocks;
  std::erase_if(blocks,
                [&](const Block& block) { return block.place.empty() || (partition && block.place != partition); });
  if (blocks.empty()) {
    throw InputError("pipe {} waits at no message{}{}", pipe.Name(), partition ? " of " + *partition : "",
                     pipe.state.blocks.empty() ? "" : ": " + pipe.Reason());
  }
  const Block block = std::ranges::min(blocks, {}, &Block::since);
  kafka::Client client(pass.lake.Engine(), subscription->settings, kafka::Role::kConsumer);
  const kafka::Survey survey = SurveyOf(client, subscription->topics.names);
  kafka::Loading(pass, client, survey, *subscription).Skip(block);
  return block.kind == BlockKind::kBadMessage ? Formatted("{} offset {}", block.place, block.offset)
                                              : "the lost messages of " + block.place;
}

std::unique_ptr<Feed> NewKafkaSourceFeed() { return std::make_unique<kafka::SourceFeed>(); }

}  // namespace moulin::pipe
