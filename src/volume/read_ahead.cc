#include "volume/read_ahead.h"

#include <algorithm>
#include <future>
#include <map>
#include <mutex>

#include "common/threads/cancellation.h"
#include "storage/forwarding_store.h"

namespace moulin::volume {
namespace {

constexpr int kFilesAhead = 16;
/// Opening a larger file is little of the time that reading it takes, and its reader holds much memory.
constexpr int64_t kLargestOpenedAhead = 1 << 20;

class SharedReader final : public storage::ObjectReader {
 public:
  explicit SharedReader(std::shared_ptr<storage::ObjectReader> reader) : reader_(std::move(reader)) {}

  const storage::ObjectInfo& Info() const override { return reader_->Info(); }
  size_t ReadAt(int64_t offset, std::span<char> buffer) override { return reader_->ReadAt(offset, buffer); }

 private:
  std::shared_ptr<storage::ObjectReader> reader_;
};

class ReadAheadStore final : public storage::ForwardingStore {
 public:
  ReadAheadStore(std::shared_ptr<storage::ObjectStore> store, const std::vector<storage::ObjectInfo>& files,
                 size_t width)
      : ForwardingStore(*store), kept_(std::move(store)), width_(width) {
    for (const storage::ObjectInfo& file : files) {
      if (file.size <= kLargestOpenedAhead) urls_.push_back(file.url);
    }
    std::ranges::sort(urls_);
  }

  std::unique_ptr<storage::ObjectReader> Open(const std::string& url) override {
    const auto found = std::ranges::lower_bound(urls_, url);
    if (found == urls_.end() || *found != url) return kept_->Open(url);
    std::shared_ptr<storage::ObjectReader> reader = MoveTo(found - urls_.begin()).get();
    return reader ? std::make_unique<SharedReader>(std::move(reader)) : nullptr;
  }

 private:
  using Opened = std::shared_future<std::shared_ptr<storage::ObjectReader>>;

  /// A few files stay behind `file`, as one may be opened twice and threads overtake each other.
  Opened MoveTo(size_t file) {
    // Declared before the lock, since destroying one waits for its request.
    std::vector<Opened> passed;
    const std::scoped_lock lock(mutex_);
    std::erase_if(near_, [&](const auto& entry) {
      const bool far = entry.first + width_ < file || entry.first > file + (2 * width_);
      if (far) passed.push_back(entry.second);
      return far;
    });
    for (size_t next = file; next < std::min(file + width_, urls_.size()); ++next) {
      const auto open = [this, next] { return std::shared_ptr(kept_->Open(urls_[next])); };
      if (!near_.contains(next)) near_[next] = std::async(std::launch::async, CancelledWithCaller(open));
    }
    return near_.at(file);
  }

  std::shared_ptr<storage::ObjectStore> kept_;
  size_t width_;
  std::vector<std::string> urls_;
  std::mutex mutex_;
  /// Last, as destroying them waits for their threads.
  std::map<size_t, Opened> near_;
};

}  // namespace

Volume ReadingAhead(const table::Lake& lake, Volume volume, const std::vector<storage::ObjectInfo>& files) {
  if (volume.IsLocal()) return volume;
  volume.store = std::make_shared<ReadAheadStore>(volume.store, files, std::max(kFilesAhead, lake.Engine().Threads()));
  return volume;
}

}  // namespace moulin::volume
