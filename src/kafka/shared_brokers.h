#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kafka/client.h"
#include "kafka/partition.h"

namespace moulin::kafka {

/// What a process's pipes share if they reach a cluster with the same settings, so that its clients, their threads and
/// its idle requests do not grow with the pipes. Safe on any thread.
class SharedBrokers {
 public:
  /// The same one for as long as anybody holds it.
  static std::shared_ptr<SharedBrokers> For(Properties settings);
  explicit SharedBrokers(Properties settings) : settings_(std::move(settings)) {}

  /// A consumer that has been given back, or else a new one.
  std::shared_ptr<Client> Borrow();
  /// Called only after work that ended well, so that an outage is met with fresh connections.
  void GiveBack(std::shared_ptr<Client> client);

  /// Whether the topics of `ends` surely had just those partitions and ends, at most `age` ago. One look at the brokers
  /// serves all topics that have lately been asked about, so the first answer for a topic may be no.
  bool StillEndAt(const PartitionOffsets& ends, std::chrono::milliseconds age);

 private:
  using Time = std::chrono::steady_clock::time_point;

  void Look();

  const Properties settings_;

  std::mutex spare_mutex_;
  /// With when each was given back, the latest last.
  std::vector<std::pair<Time, std::shared_ptr<Client>>> spare_;

  std::mutex look_mutex_;
  std::unique_ptr<Client> lookout_;
  std::map<std::string, Time> asked_at_;
  PartitionOffsets ends_;
  Time looked_at_;
};

}  // namespace moulin::kafka
