#pragma once

#include <deque>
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

/// One run of a pipe, over what a view found. It refers to `run` and `client`.
class TopicReader final : public connector::BatchReader {
 public:
  /// If it `retries`, it also tries the messages at which the pipe was waiting. `done` is called after the last batch.
  TopicReader(const connector::PipeRun& run, Client& client, ClusterView view, const Subscription& subscription,
              bool retries, std::function<void(const TopicReader&)> done);

  /// Makes it pass what the pipe waits at there, and nothing else.
  void SkipOnly(const connector::Block& block);

  bool Next() override;
  connector::StagedChanges Stage(table::Transaction& transaction, connector::Pipe& pipe) override;
  void Committed() override;
  /// It takes as many commits as are needed to find a message for which the rows of all are refused.
  void Refused(const std::string& reason) override;
  void Stopped(table::Transaction& transaction) override;

  const ClusterView& View() const { return view_; }
  const TopicPositions& Reached() const { return stored_; }
  bool HasFailed() const { return has_failed_; }

 private:
  /// Positions that are in line with the brokers', but for the losses at which the pipe waits.
  struct Repositioning {
    TopicPositions positions;
    std::vector<Loss> passed;
    std::vector<connector::Block> blocks;
  };

  /// Reads the pipe and its positions anew.
  std::optional<Subscription> Look();
  bool NextPart();
  /// Either of these readies a batch, or returns false. The loss at `accepted` is passed.
  bool PlanReposition(const Subscription& subscription, const std::string& accepted);
  bool FetchMore(const Subscription& subscription);
  /// Gives the pipe the blocks of `repositioning_`. False if that changes nothing.
  bool AmendBlocks(connector::Pipe& pipe) const;
  Spans Wanted(const Subscription& subscription) const;
  connector::StagedChanges StagePositions(table::Transaction& transaction, const Subscription& subscription,
                                          connector::Pipe& pipe);
  connector::StagedChanges StageMessages(table::Transaction& transaction, Subscription& subscription,
                                         connector::Pipe& pipe);

  const connector::PipeRun& run_;
  Client& client_;
  const ClusterView view_;
  const bool retries_;
  bool skips_ = false;
  std::function<void(const TopicReader&)> on_done_;
  PositionStore store_;
  TopicPositions stored_;
  /// Those that cannot be read, for a loss.
  std::set<Partition> cut_off_;
  /// Those that have met a bad message since any last got further, and those that have in this run.
  std::set<Partition> stopped_;
  std::set<Partition> tried_;
  bool has_failed_ = false;

  // The batch at hand is a change of positions, or else the first of the parts of what was fetched.
  std::optional<Repositioning> repositioning_;
  Fetched fetched_;
  std::deque<Spans> parts_;
  /// If not empty, its one message is bad for this reason.
  std::string refusal_;
};

}  // namespace moulin::kafka
