#include "volume/read_ahead.h"

#include <future>
#include <map>
#include <mutex>

#include "storage/s3/bucket_store.h"

namespace moulin::volume {
namespace {

constexpr int kFilesAhead = 16;

class ReadAheadStore final : public storage::BucketStore {
 public:
  ReadAheadStore(const BucketStore& store, const std::vector<storage::ObjectInfo>& files, size_t width)
      : BucketStore(store), width_(width) {
    for (const storage::ObjectInfo& file : files) urls_.push_back(file.url);
    std::ranges::sort(urls_);
  }

  std::unique_ptr<storage::ObjectReader> Open(const std::string& url) override {
    const auto found = std::ranges::lower_bound(urls_, url);
    if (found == urls_.end() || *found != url) return BucketStore::Open(url);
    return ReaderOf(MoveTo(found - urls_.begin()).get());
  }

 private:
  using Fetched = std::shared_future<std::shared_ptr<const storage::OpenedObject>>;

  /// A few files stay behind `file`, as one may be opened twice and threads overtake each other.
  Fetched MoveTo(size_t file) {
    // Declared before the lock, since destroying one waits for its request.
    std::vector<Fetched> passed;
    const std::scoped_lock lock(mutex_);
    std::erase_if(near_, [&](const auto& entry) {
      const bool far = entry.first + width_ < file || entry.first > file + (2 * width_);
      if (far) passed.push_back(entry.second);
      return far;
    });
    for (size_t next = file; next < std::min(file + width_, urls_.size()); ++next) {
      if (!near_.contains(next))
        near_[next] = std::async(std::launch::async, [this, next] { return Fetch(urls_[next]); });
    }
    return near_.at(file);
  }

  size_t width_;
  std::vector<std::string> urls_;
  std::mutex mutex_;
  /// Last, as destroying them waits for their threads.
  std::map<size_t, Fetched> near_;
};

}  // namespace

Volume ReadingAhead(const table::Lake& lake, Volume volume, const std::vector<storage::ObjectInfo>& files) {
  if (const auto bucket = std::dynamic_pointer_cast<storage::BucketStore>(volume.store)) {
    volume.store = std::make_shared<ReadAheadStore>(*bucket, files, std::max(kFilesAhead, lake.Engine().Threads()));
  }
  return volume;
}

}  // namespace moulin::volume
