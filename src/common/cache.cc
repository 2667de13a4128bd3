#include "common/cache.h"

#include <algorithm>

namespace moulin {

std::shared_ptr<const void> Cache::Find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  const auto [queue, entry] = found->second;
  queue->newest_first.splice(queue->newest_first.begin(), queue->newest_first, entry);
  entry->used_at = Clock::now();
  return entry->value;
}

bool Cache::Insert(const std::string& key, std::shared_ptr<const void> value, int64_t bytes, Queue& queue) {
  const std::scoped_lock lock(mutex_);
  if (const auto old = index_.find(key); old != index_.end()) Remove(old->second);
  bytes += static_cast<int64_t>(2 * (key.size() + sizeof(Entry)));
  // One value may not push out most of the others.
  if (!value || bytes > capacity_ / 2) return false;
  RemoveIdle();
  if (&queue == &spare_ && bytes > std::min(Room(), (capacity_ / 2) - spare_.bytes)) return false;
  MakeRoom(bytes);
  queue.newest_first.push_front({key, std::move(value), bytes});
  queue.bytes += bytes;
  index_[key] = {&queue, queue.newest_first.begin()};
  return true;
}

void Cache::Clear() {
  const std::scoped_lock lock(mutex_);
  index_.clear();
  ordinary_ = {};
  costly_ = {};
  spare_ = {};
}

void Cache::RemoveIdle() {
  const auto idle_since = Clock::now() - longest_idle_;
  for (Queue* queue : {&ordinary_, &costly_, &spare_}) {
    while (queue->OldestUse() < idle_since) RemoveOldest(*queue);
  }
}

void Cache::MakeRoom(int64_t bytes) {
  while (Room() < bytes && spare_.bytes > 0) RemoveOldest(spare_);
  while (Room() < bytes) {
    const bool costly_goes = costly_.bytes > capacity_ / 4 && costly_.OldestUse() < ordinary_.OldestUse();
    RemoveOldest(costly_goes ? costly_ : ordinary_);
  }
}

void Cache::Remove(Place place) {
  place.queue->bytes -= place.entry->bytes;
  index_.erase(place.entry->key);
  place.queue->newest_first.erase(place.entry);
}

}  // namespace moulin
