#pragma once

#include <chrono>
#include <cstdint>
#include <iterator>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <typeinfo>
#include <unordered_map>

namespace moulin {

/// Values that never change, such as what was decoded from a file, kept up to a total size. The least recently used
/// go first, and one that has lain unused for `longest_idle` goes when another comes. Each type has its own keys. Safe
/// on any thread.
class Cache {
 public:
  explicit Cache(int64_t capacity, std::chrono::milliseconds longest_idle = std::chrono::hours(1))
      : capacity_(capacity), longest_idle_(longest_idle) {}

  /// Null if absent.
  template <typename T>
  std::shared_ptr<const T> Get(const std::string& key) {
    return std::static_pointer_cast<const T>(Find(typeid(T).name() + key));
  }

  template <typename T>
  void Put(const std::string& key, std::shared_ptr<const T> value, int64_t bytes) {
    Insert(typeid(T).name() + key, std::move(value), bytes, ordinary_);
  }

  /// For a value that takes far longer to make than others of its size. While such values fill no more than a quarter
  /// of the cache, a run of other values, however long, does not push them out.
  template <typename T>
  void PutCostly(const std::string& key, std::shared_ptr<const T> value, int64_t bytes) {
    Insert(typeid(T).name() + key, std::move(value), bytes, costly_);
  }

  /// For a value that is worth only room that nothing else wants, up to half of the cache. It pushes nothing out, so a
  /// run of them that is too long still keeps its start, and it goes before all others. False if it was not taken.
  template <typename T>
  bool PutIfRoom(const std::string& key, std::shared_ptr<const T> value, int64_t bytes) {
    return Insert(typeid(T).name() + key, std::move(value), bytes, spare_);
  }

  template <typename T>
  void Erase(const std::string& key) {
    Insert(typeid(T).name() + key, nullptr, 0, ordinary_);
  }

  void Clear();
  int64_t Capacity() const { return capacity_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    std::string key;
    std::shared_ptr<const void> value;
    int64_t bytes = 0;
    Clock::time_point used_at = Clock::now();
  };
  struct Queue {
    std::list<Entry> newest_first;
    int64_t bytes = 0;

    Clock::time_point OldestUse() const {
      return newest_first.empty() ? Clock::time_point::max() : newest_first.back().used_at;
    }
  };
  struct Place {
    Queue* queue;
    std::list<Entry>::iterator entry;
  };

  std::shared_ptr<const void> Find(const std::string& key);
  bool Insert(const std::string& key, std::shared_ptr<const void> value, int64_t bytes, Queue& queue);
  void RemoveIdle();
  void MakeRoom(int64_t bytes);
  void RemoveOldest(Queue& queue) { Remove({&queue, std::prev(queue.newest_first.end())}); }
  int64_t Room() const { return capacity_ - ordinary_.bytes - costly_.bytes - spare_.bytes; }
  void Remove(Place place);

  const int64_t capacity_;
  const std::chrono::milliseconds longest_idle_;
  std::mutex mutex_;
  Queue ordinary_;
  Queue costly_;
  Queue spare_;
  std::unordered_map<std::string, Place> index_;
};

}  // namespace moulin
