#pragma once

#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <semaphore>
#include <string>

#include "common/cache.h"
#include "storage/s3/bucket_store.h"

namespace moulin::storage {

/// The store of a lake whose warehouse is in a bucket. Other URLs go to the local store.
///
/// The lake's files never change, so this remembers the size of those that it has opened, and small ones whole. And
/// nothing refers to them before Sync, so Finish only starts an upload, and a commit's files go up side by side.
class WarehouseStore final : public ObjectStore {
 public:
  /// The endpoint and keys are the environment's. `local` must outlive this.
  WarehouseStore(const std::string& warehouse, ObjectStore& local, int64_t cache_bytes);

  std::unique_ptr<ObjectReader> Open(const std::string& url) override;
  std::unique_ptr<ObjectWriter> Create(const std::string& url) override;
  void Sync(const std::vector<std::string>& urls) override;
  std::optional<ObjectInfo> Stat(const std::string& url) override;
  std::vector<ObjectInfo> List(const std::string& folder, bool recursive) override;
  bool IsBeingWritten(const std::string& url) override { return StoreOf(url).IsBeingWritten(url); }
  void Move(const std::string& from, const std::string& to) override { StoreOf(from).Move(from, to); }
  void Delete(const std::string& url) override;
  bool DeleteVersion(const ObjectInfo& object) override { return StoreOf(object.url).DeleteVersion(object); }
  void DeleteFolder(const std::string& folder) override { StoreOf(folder).DeleteFolder(folder); }

 private:
  class Writer;
  static constexpr int kUploadsInFlight = 8;

  bool Holds(const std::string& url) const { return (url + "/").starts_with(prefix_); }
  ObjectStore& StoreOf(const std::string& url) { return Holds(url) ? bucket_ : local_; }
  void StartUpload(const std::string& url, std::unique_ptr<ObjectWriter> writer);
  /// Returns once the object's upload is over, if it has one. Throws if that failed.
  void AwaitUpload(const std::string& url);
  void ForgetUpload(const std::string& url);

  std::string prefix_;
  ObjectStore& local_;
  BucketStore bucket_;
  Cache opened_;
  std::counting_semaphore<> free_uploads_{kUploadsInFlight};
  /// Whether the last upload to end failed.
  std::atomic<bool> failing_ = false;
  std::mutex mutex_;
  /// Until they are synced or deleted. Last, as destroying them waits for their threads.
  std::map<std::string, std::shared_future<void>> uploads_;
};

}  // namespace moulin::storage
