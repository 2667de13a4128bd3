#pragma once

#include <string>

#include "storage/object_store.h"

namespace moulin::storage {

/// A local store that also reads objects in any bucket, where a registered table may have its files. The endpoint and
/// keys are the environment's. It writes and deletes nothing in a bucket.
class OutsideBuckets final : public ObjectStore {
 public:
  /// `local` must outlive this.
  OutsideBuckets(ObjectStore& local) : local_(local), stop_(std::move()) {}

  std::unique_ptr<ObjectReader> Open(const std::string& url) override;
  std::optional<ObjectInfo> Stat(const std::string& url) override;

  std::unique_ptr<ObjectWriter> Create(const std::string& url) override { return local_.Create(url); }
  void Sync(const std::vector<std::string>& urls) override { local_.Sync(urls); }
  std::vector<ObjectInfo> List(const std::string& folder, bool recursive) override {
    return local_.List(folder, recursive);
  }
  bool IsBeingWritten(const std::string& url) override { return local_.IsBeingWritten(url); }
  void Move(const std::string& from, const std::string& to) override { local_.Move(from, to); }
  void Delete(const std::string& url) override { local_.Delete(url); }
  bool DeleteVersion(const ObjectInfo& object) override { return local_.DeleteVersion(object); }
  void DeleteFolder(const std::string& folder) override { local_.DeleteFolder(folder); }

 private:
  ObjectStore& local_;
};

}  // namespace moulin::storage
