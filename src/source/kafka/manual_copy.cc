#include "source/kafka/manual_copy.h"

#include "kafka/cluster.h"
#include "kafka/registry_client.h"
#include "kafka/settings.h"
#include "kafka/window.h"
#include "source/kafka/batch.h"
#include "source/kafka/set_aside.h"

namespace moulin::kafka {
namespace {

/// They wait in memory for the commit.
constexpr size_t kMostErrorBytes = 256 << 20;

int64_t OffsetsIn(const Spans& spans) {
  int64_t count = 0;
  for (const auto& [partition, span] : spans) count += std::max<int64_t>(span.end - span.first, 0);
  return count;
}

class ManualCopy {
 public:
  ManualCopy(table::Transaction& transaction, const load::Copy& copy, const load::LoadHooks& hooks)
      : transaction_(transaction),
        copy_(copy),
        hooks_(hooks),
        table_(transaction.GetTable(copy.table)->record.id),
        topics_(Topics::From(copy.source.address)),
        settings_(topics_.Settings(transaction)),
        client_(settings_, ClientRole::kConsumer),
        view_(ViewOf(client_, topics_.names)),
        tracker_(transaction, copy, FeedName(copy)) {}

  std::vector<load::LoadOutcome> Run() {
    if (const std::string missing = MissingTopic(view_, topics_.names); !missing.empty()) {
      throw InputError("{}", missing);
    }
    if (copy_.overwrite) transaction_.Truncate(table_, "COPY OVERWRITE");
    if (topics_.start.Given() || topics_.end.Given()) {
      Load(WindowOf(client_, topics_, view_), nullptr);
    } else {
      LoadWhatIsNew();
    }
    CheckSameTopics(client_, view_);
    std::vector<load::LoadOutcome> outcomes;
    int64_t rows = 0;
    for (const auto& [partition, outcome] : outcomes_) rows += outcomes.emplace_back(outcome).rows_loaded;
    if (copy_.overwrite && rows == 0) {
      throw InputError("COPY OVERWRITE found no message that it could load; to empty the table, use TRUNCATE");
    }
    RecordErrors(transaction_, table_, std::move(losses_));
    std::move(rejections_).RecordOnCommit(transaction_, ForRetries(copy_));
    tracker_.SaveOnCommit();
    return outcomes;
  }

 private:
  void LoadWhatIsNew() {
    const PositionStore store{table_, view_.cluster, topics_.names, PropertyOr(settings_, kGroup)};
    const TopicPositions before = store.Read(transaction_.Snapshot());
    TopicPositions positions = copy_.overwrite ? Started(client_, view_, {"earliest"}, before) : before;
    for (const Loss& loss : Reconcile(client_, view_, positions)) {
      if (!copy_.continue_on_error) throw InputError("{}; to accept that, add ON_ERROR = CONTINUE", loss.error);
      losses_.push_back(SetAside(loss));
      AddOutcome(outcomes_[loss.partition], {{}, loss.partition.Url(), load::kLoaded, loss.error});
    }
    Load(positions.Unread(view_), &positions);
    MoveOnCommit(transaction_, store.MovesTo(transaction_.Snapshot(), positions));
  }

  void Load(Spans wanted, TopicPositions* positions) {
    const table::Lake& lake = transaction_.GetLake();
    const Spans window = wanted;
    const int64_t total = OffsetsIn(wanted);
    while (AnyLeft(wanted)) {
      const Fetched fetched = Fetch(client_, wanted, {.bytes = BatchBytes(lake.Engine())});
      const Spans covered = Covered(wanted, fetched);
      StagedBatch batch = StageBatch(transaction_, copy_, view_, fetched, covered, {}, tracker_, hooks_);
      // A message may only have been waiting for one in another partition.
      const auto moved = [&](const auto& next) { return next.second > covered.at(next.first).first; };
      if (!batch.stops.empty() && std::ranges::none_of(batch.next, moved)) {
        throw InputError("{}", batch.stops.begin()->second);
      }
      for (const auto& [partition, outcome] : batch.outcomes) AddOutcome(outcomes_[partition], outcome);
      Keep(std::move(batch.rejections));
      for (const auto& [partition, offset] : batch.next) wanted[partition].first = offset;
      const PartitionOffsets rewound = Rewound(client_, copy_, view_, batch);
      for (const auto& [partition, offset] : rewound) {
        const int64_t earliest = positions != nullptr ? offset : std::max(offset, window.at(partition).first);
        wanted[partition].first = std::min(wanted[partition].first, earliest);
      }
      if (positions != nullptr) Advance(*positions, fetched, batch.next, rewound, lake.Now());
      if (hooks_.progress) hooks_.progress(total - std::min(OffsetsIn(wanted), total), total);
    }
  }

  void Keep(load::Rejections rejections) {
    rejections_.Add(std::move(rejections));
    if (rejections_.Bytes() <= kMostErrorBytes) return;
    throw InputError("{} messages are bad, which is more than one COPY can keep in load_errors; the first: {}",
                     rejections_.Errors().size(), rejections_.Errors().front().error);
  }

  table::Transaction& transaction_;
  const load::Copy& copy_;
  const load::LoadHooks& hooks_;
  ObjectId table_;
  Topics topics_;
  Properties settings_;
  Client client_;
  ClusterView view_;
  load::FeedTracker tracker_;
  std::map<Partition, load::LoadOutcome> outcomes_;
  std::vector<catalog::LoadErrorRecord> losses_;
  load::Rejections rejections_;
};

}  // namespace

std::vector<load::LoadOutcome> CopyFromKafka(table::Transaction& transaction, const load::Copy& copy,
                                             const load::LoadHooks& hooks) {
  CheckCopy(transaction, copy);
  load::Copy with_registry = copy;
  with_registry.source.format =
      WithRegistry(copy.source.format, Topics::From(copy.source.address).Settings(transaction));
  return ManualCopy(transaction, with_registry, hooks).Run();
}

}  // namespace moulin::kafka
