#include "kafka/shared_brokers.h"

#include <algorithm>

#include "kafka/cluster.h"
#include "kafka/settings.h"

namespace moulin::kafka {
namespace {

/// Of a spare client, and of a topic that nobody asks about.
constexpr std::chrono::minutes kLongestUnused{2};
/// All idle pipes wait for a look, so it soon leaves an outage to their runs.
constexpr Millis kLookoutPatience = 2 * kSecond;

}  // namespace

std::shared_ptr<SharedBrokers> SharedBrokers::For(Properties settings) {
  static std::mutex mutex;
  static std::map<Properties, std::weak_ptr<SharedBrokers>> all;
  std::erase_if(settings, [](const auto& setting) { return !IsForClient(setting.first); });
  const std::scoped_lock lock(mutex);
  std::erase_if(all, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<SharedBrokers> shared = all[settings].lock();
  if (!shared) all[settings] = shared = std::make_shared<SharedBrokers>(settings);
  return shared;
}

std::shared_ptr<Client> SharedBrokers::Borrow() {
  std::unique_lock lock(spare_mutex_);
  if (spare_.empty()) {
    lock.unlock();
    return std::make_shared<Client>(settings_, ClientRole::kConsumer);
  }
  std::shared_ptr<Client> client = std::move(spare_.back().second);
  spare_.pop_back();
  return client;
}

void SharedBrokers::GiveBack(std::shared_ptr<Client> client) {
  const Time now = Time::clock::now();
  // Closing takes a while, so it is not done under the mutex.
  std::shared_ptr<Client> unused;
  const std::scoped_lock lock(spare_mutex_);
  spare_.emplace_back(now, std::move(client));
  if (now - spare_.front().first < kLongestUnused) return;
  unused = std::move(spare_.front().second);
  spare_.erase(spare_.begin());
}

bool SharedBrokers::StillEndAt(const PartitionOffsets& ends, std::chrono::milliseconds age) {
  const Time now = Time::clock::now();
  const std::scoped_lock lock(look_mutex_);
  for (const auto& [partition, end] : ends) asked_at_[partition.topic] = now;
  if (looked_at_ < now - age) Look();
  return std::ranges::all_of(ends, [&](const auto& entry) {
    const Partition next{entry.first.topic, entry.first.number + 1};
    const auto found = ends_.find(entry.first);
    return found != ends_.end() && *found == entry && ends_.contains(next) == ends.contains(next);
  });
}

void SharedBrokers::Look() {
  ends_.clear();
  const auto is_forgotten = [since = Time::clock::now() - kLongestUnused](const auto& topic) {
    return topic.second < since;
  };
  // A client cannot close a topic.
  if (std::erase_if(asked_at_, is_forgotten) > 0) lookout_.reset();
  try {
    if (!lookout_) lookout_ = std::make_unique<Client>(settings_, ClientRole::kConsumer, kLookoutPatience);
    for (const auto& [topic, time] : asked_at_) lookout_->Topic(topic);
    ends_ = EndsOfOpenTopics(*lookout_);
  } catch (const UnavailableError&) {
    // The pipes then run. One whose topic is at fault reports it, and asks no more.
    asked_at_.clear();
    lookout_.reset();
  }
  looked_at_ = Time::clock::now();
}

}  // namespace moulin::kafka
