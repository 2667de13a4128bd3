#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connector/source.h"
#include "source/kafka/batch.h"
#include "source/kafka/subscription.h"

namespace moulin::kafka {

/// Absent if the pipe is gone, or is not to run.
std::optional<Subscription> FindSubscription(table::Transaction& transaction, const connector::PipeRun& run);

/// One run of a pipe, over what a view found. It refers to its arguments.
class Loading {
 public:
  Loading(const connector::PipeRun& run, Client& client, const ClusterView& view, const Subscription& subscription);

  /// Loads all that it can. If it `retries`, that includes the messages at which it was waiting.
  void Run(bool retries);
  /// Passes what the pipe waits at there, and nothing else.
  void Skip(const connector::Block& block);

  const TopicPositions& Reached() const { return stored_; }
  std::vector<load::LoadOutcome> TakeOutcomes() { return std::move(outcomes_); }
  bool HasFailed() const { return has_failed_; }

 private:
  using Work = std::function<std::vector<load::LoadOutcome>(table::Transaction&, Subscription&)>;

  std::optional<Subscription> Look();
  /// Commits a batch, or a change of positions. False if there is nothing more to do.
  bool Step(bool retries);
  /// Brings the positions in line with the brokers', but for the losses at which it waits. True if that took a commit.
  bool Reposition(const Subscription& subscription, const std::string& accepted);
  Spans Wanted(const Subscription& subscription, bool retries) const;
  /// In as many commits as it takes to find a message for which the rows of all are refused.
  void Load(const Fetched& fetched, const Spans& wanted, bool skips);
  std::vector<load::LoadOutcome> Stage(table::Transaction& transaction, Subscription& subscription,
                                       const Fetched& fetched, const Spans& wanted, const std::string& refusal,
                                       bool skips);
  /// Does nothing if the pipe has stopped, or if another load has moved the positions since they were read. Returns
  /// as TryBatch does.
  std::optional<std::string> Commit(const Work& work);

  const connector::PipeRun& run_;
  Client& client_;
  const ClusterView& view_;
  PositionStore store_;
  TopicPositions stored_;
  std::vector<load::LoadOutcome> outcomes_;
  /// Those that cannot be read, for a loss.
  std::set<Partition> cut_off_;
  /// Those that have met a bad message since any last got further, and those that have in this run.
  std::set<Partition> stopped_;
  std::set<Partition> tried_;
  bool has_failed_ = false;
};

}  // namespace moulin::kafka
