#include "source/kafka/loading.h"

#include "kafka/cluster.h"
#include "source/kafka/set_aside.h"

namespace moulin::kafka {
namespace {

/// A partition that waits most likely fails again at once, so little of it is fetched.
constexpr int64_t kOffsetsTriedAgain = 100;

BatchRules RulesOf(const connector::Pipe& pipe) {
  constexpr std::string_view kRunSize = "cz.mapper.kafka.message.size";
  const std::string size = PropertyOr(pipe.Options().hints, kRunSize);
  return {pipe.PassesBadInput(), size.empty() ? INT64_MAX : ParseNumber(kRunSize, size, 1)};
}

/// Puts back what Reconcile did about a loss.
void Undo(const Loss& loss, const TopicPositions& before, TopicPositions& positions) {
  const std::string& topic = loss.partition.topic;
  const auto is_hit = [&](const auto& entry) {
    return loss.is_of_topic ? entry.first.topic == topic : entry.first == loss.partition;
  };
  std::erase_if(positions.partitions, [&](const auto& entry) {
    return is_hit(entry) && (loss.is_of_topic || before.partitions.contains(entry.first));
  });
  std::ranges::copy_if(before.partitions, std::inserter(positions.partitions, positions.partitions.end()), is_hit);
  if (loss.is_of_topic) positions.topics[topic] = before.topics.at(topic);
  if (!loss.is_of_topic) positions.partitions[loss.partition].next_offset = loss.offset;
}

/// Two parts of `wanted`. The second is empty if it has only one message.
std::pair<Spans, Spans> Halves(const Fetched& fetched, Spans wanted) {
  if (wanted.size() > 1) {
    Spans first;
    first.insert(wanted.extract(wanted.begin()));
    return {first, wanted};
  }
  const auto& [partition, span] = *wanted.begin();
  const std::vector<Record>& records = fetched.records.at(partition);
  const auto begin = std::ranges::lower_bound(records, span.first, {}, &Record::offset);
  const auto count = std::ranges::lower_bound(records, span.end, {}, &Record::offset) - begin;
  if (count < 2) return {wanted, {}};
  const int64_t middle = begin[count / 2].offset;
  return {{{partition, {span.first, middle}}}, {{partition, {middle, span.end}}}};
}

}  // namespace

std::optional<Subscription> FindSubscription(table::Transaction& transaction, const connector::PipeRun& run) {
  std::optional<connector::Pipe> pipe = connector::FindRunningPipe(transaction, run.pipe, run.asked_for);
  return pipe ? std::optional(Subscription(transaction, std::move(*pipe))) : std::nullopt;
}

Loading::Loading(const connector::PipeRun& run, Client& client, const ClusterView& view,
                 const Subscription& subscription)
    : run_(run), client_(client), view_(view), store_(subscription.Store(view)) {}

void Loading::Run(bool retries) {
  while (Step(retries)) {
  }
}

void Loading::Skip(const connector::Block& block) {
  std::optional<Subscription> subscription = Look();
  if (!subscription) return;
  if (block.kind == connector::BlockKind::kLostMessages) {
    Reposition(*subscription, block.place);
    return;
  }
  for (const auto& [partition, held] : view_.held) {
    if (partition.Url() != block.place) continue;
    if (stored_.partitions.at(partition).next_offset != block.offset || block.offset < held.first) break;
    const Spans wanted = {{partition, {block.offset, held.end}}};
    const Fetched fetched = Fetch(client_, wanted, {1, BatchBytes(run_.lake.Engine())});
    return Load(fetched, Covered(wanted, fetched), true);
  }
  throw InputError("{} offset {} is no longer what comes next; REFRESH the pipe to see where it stands", block.place,
                   block.offset);
}

std::optional<Subscription> Loading::Look() {
  table::Transaction transaction(run_.lake);
  std::optional<Subscription> subscription = FindSubscription(transaction, run_);
  if (!subscription) return subscription;
  store_.table = subscription->table;
  stored_ = store_.Read(transaction.Snapshot());
  return subscription;
}

bool Loading::Step(bool retries) {
  const std::optional<Subscription> subscription = Look();
  if (!subscription) return false;
  if (Reposition(*subscription, "")) return true;
  const Spans wanted = Wanted(*subscription, retries);
  if (!AnyLeft(wanted)) return false;
  const FetchLimits limits{subscription->pipe.Options().messages_per_partition, BatchBytes(run_.lake.Engine())};
  const Fetched fetched = Fetch(client_, wanted, limits);
  CheckSameTopics(client_, view_);
  Load(fetched, Covered(wanted, fetched), false);
  return true;
}

bool Loading::Reposition(const Subscription& subscription, const std::string& accepted) {
  const TopicPositions resumed = subscription.Resumed(client_, view_, stored_);
  TopicPositions positions = resumed;
  std::vector<Loss> passed;
  std::vector<connector::Block> blocks;
  cut_off_.clear();
  for (const Loss& loss : Reconcile(client_, view_, positions)) {
    if (cut_off_.contains(loss.partition)) continue;
    if (subscription.pipe.PassesBadInput() || loss.partition.Url() == accepted) {
      passed.push_back(loss);
      continue;
    }
    Undo(loss, resumed, positions);
    blocks.push_back({connector::BlockKind::kLostMessages, loss.partition.Url(), loss.offset, loss.error});
    for (const auto& [partition, held] : view_.held) {
      if (loss.is_of_topic ? partition.topic == loss.partition.topic : partition == loss.partition)
        cut_off_.insert(partition);
    }
  }
  const auto amend = [&](connector::Pipe& pipe) {
    // A block that another load has got past is over too.
    bool changed = std::erase_if(pipe.state.blocks, [&](const connector::Block& block) {
                     const auto is_at_it = [&](const auto& entry) {
                       return entry.first.Url() == block.place && entry.second.next_offset == block.offset &&
                              !cut_off_.contains(entry.first);
                     };
                     if (block.kind == connector::BlockKind::kLostMessages)
                       return std::ranges::count(blocks, block.place, &connector::Block::place) == 0;
                     return block.kind == connector::BlockKind::kBadMessage &&
                            std::ranges::none_of(positions.partitions, is_at_it);
                   }) > 0;
    for (const connector::Block& block : blocks) changed = connector::SetBlock(pipe, block, run_.lake.Now()) || changed;
    return changed;
  };
  if (connector::Pipe pipe = subscription.pipe; subscription.started && positions == stored_ && !amend(pipe))
    return false;
  CheckSameTopics(client_, view_);
  Commit([&](table::Transaction& transaction, Subscription& now) {
    const bool is_news = amend(now.pipe) && !blocks.empty();
    std::vector<load::LoadOutcome> outcomes;
    for (const Loss& loss : passed) {
      RecordErrors(transaction, store_.table, {SetAside(loss)});
      outcomes.push_back({{}, loss.partition.Url(), load::kLoadFailed, loss.error});
    }
    if (accepted.empty()) NoteLosses(transaction, store_.table, passed);
    if (!passed.empty() && accepted.empty()) {
      connector::NoteBatch(transaction, now.pipe, {passed.front().error});
    } else if (is_news) {
      connector::NoteBatch(transaction, now.pipe, {.error = blocks.front().reason, .waits = true});
      outcomes.push_back({{}, blocks.front().place, load::kLoadFailed, blocks.front().reason});
    } else {
      connector::SavePipe(transaction, now.pipe);
    }
    store_.Move(transaction, stored_, positions);
    now.NoteStarted(transaction);
    return outcomes;
  });
  return true;
}

Spans Loading::Wanted(const Subscription& subscription, bool retries) const {
  Spans wanted;
  for (const auto& [partition, held] : view_.held) {
    if (cut_off_.contains(partition) || stopped_.contains(partition)) continue;
    Span span{stored_.partitions.at(partition).next_offset, held.end};
    if (const connector::Block* block = connector::BlockAt(subscription.pipe, partition.Url())) {
      if (!retries && !tried_.contains(partition) && block->conditions == subscription.conditions) continue;
      span.end = std::min(span.end, span.first + kOffsetsTriedAgain);
    }
    wanted[partition] = span;
  }
  return wanted;
}

void Loading::Load(const Fetched& fetched, const Spans& wanted, bool skips) {
  const auto commit = [&](const std::string& refusal) {
    return Commit([&](table::Transaction& transaction, Subscription& now) {
      return Stage(transaction, now, fetched, wanted, refusal, skips);
    });
  };
  const std::optional<std::string> refusal = commit("");
  if (!refusal) return;
  const auto [first, second] = Halves(fetched, wanted);
  if (second.empty()) {
    if (const auto again = commit(*refusal)) throw InputError("{}", *again);
    return;
  }
  Load(fetched, first, skips);
  const auto is_next = [&](const auto& entry) {
    return stored_.partitions.at(entry.first).next_offset == entry.second.first;
  };
  if (Look() && std::ranges::all_of(second, is_next)) Load(fetched, second, skips);
}

std::vector<load::LoadOutcome> Loading::Stage(table::Transaction& transaction, Subscription& subscription,
                                              const Fetched& fetched, const Spans& wanted, const std::string& refusal,
                                              bool skips) {
  connector::Pipe& pipe = subscription.pipe;
  load::Copy& copy = subscription.copy;
  copy.continue_on_error = copy.continue_on_error || skips;
  BatchRules rules = RulesOf(pipe);
  rules.refusal = refusal;
  load::FeedTracker tracker(transaction, copy, FeedName(copy));
  StagedBatch staged = StageBatch(transaction, copy, view_, fetched, wanted, rules, tracker, run_.hooks);
  tracker.SaveOnCommit();

  std::vector<load::LoadOutcome> outcomes;
  connector::BatchSummary batch{staged.failure};
  for (const auto& [partition, outcome] : staged.outcomes) {
    batch.input_bytes += outcome.file.size;
    batch.rows += outcome.rows_loaded;
    outcomes.push_back(outcome);
  }
  const std::string conditions = connector::Conditions(pipe, *transaction.GetTable(copy.table));
  for (const auto& [partition, next] : staged.next) {
    if (next == wanted.at(partition).first) continue;
    std::erase_if(pipe.state.blocks, [&](const connector::Block& block) { return block.place == partition.Url(); });
    // What another waits for may have come with it.
    stopped_.clear();
  }
  for (const auto& [partition, error] : staged.stops) {
    const connector::Block* old = connector::BlockAt(pipe, partition.Url());
    const bool is_repeat = old != nullptr && old->reason == error;
    connector::SetBlock(
        pipe, {connector::BlockKind::kBadMessage, partition.Url(), staged.next.at(partition), error, conditions},
        run_.lake.Now());
    tried_.insert(partition);
    if (staged.outcomes.empty()) stopped_.insert(partition);
    has_failed_ = true;
    if (is_repeat) continue;
    outcomes.push_back({{}, partition.Url(), load::kLoadFailed, error});
    batch.error = error;
    batch.waits = true;
  }
  // Passing transactions' markers is no batch.
  if (outcomes.empty()) {
    connector::SavePipe(transaction, pipe);
  } else {
    connector::NoteBatch(transaction, pipe, batch);
  }
  std::move(staged.rejections).RecordOnCommit(transaction, copy, !skips);
  TopicPositions positions = stored_;
  Advance(positions, fetched, staged.next, Rewound(client_, view_, staged), run_.lake.Now());
  store_.Move(transaction, stored_, std::move(positions));
  return outcomes;
}

std::optional<std::string> Loading::Commit(const Work& work) {
  std::vector<load::LoadOutcome> committed;
  std::optional<std::string> refusal = connector::TryBatch(run_.lake, [&](table::Transaction& transaction) {
    std::optional<Subscription> now = FindSubscription(transaction, run_);
    const bool current = now && now->table == store_.table && store_.Read(transaction.Snapshot()) == stored_;
    committed = current ? work(transaction, *now) : std::vector<load::LoadOutcome>();
  });
  if (!refusal) outcomes_.insert(outcomes_.end(), committed.begin(), committed.end());
  return refusal;
}

}  // namespace moulin::kafka
