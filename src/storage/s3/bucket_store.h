#pragma once

#include <memory>
#include <string>

#include "storage/object_store.h"
#include "storage/s3/settings.h"

namespace moulin::storage {

class Account;

/// An object as it was opened.
struct OpenedObject {
  ObjectInfo info;
  /// Its first bytes: any number of them.
  std::string head;
};

/// Objects in the buckets of S3, OSS, COS or a server that speaks S3. An object's version is its entity tag. This is
/// cheap to make, as the process shares connections and keys between stores of the same settings. Its readers and
/// writers may outlive it.
class BucketStore : public ObjectStore {
 public:
  /// Opening an object of up to this size reads all of it, in one request.
  static constexpr int64_t kHeadBytes = 1 << 20;

  explicit BucketStore(const CloudSettings& settings);

  /// Reading throws UnavailableError once the object has been replaced.
  std::unique_ptr<ObjectReader> Open(const std::string& url) override;
  /// It is Finish that fails if the object exists. A writer that is not finished leaves nothing.
  std::unique_ptr<ObjectWriter> Create(const std::string& url) override;
  void Sync(const std::vector<std::string>& /*urls*/) override {}
  std::optional<ObjectInfo> Stat(const std::string& url) override;
  /// The empty objects that some tools make to stand for folders are left out.
  std::vector<ObjectInfo> List(const std::string& folder, bool recursive) override;
  bool IsBeingWritten(const std::string& /*url*/) override { return false; }
  /// Throws BugError: a bucket cannot rename in one step. CreateHidden and Publish serve instead.
  void Move(const std::string& from, const std::string& to) override;
  void Delete(const std::string& url) override;
  /// Where a server has neither conditional deletes nor versions, an object that is put between this call's look and
  /// its delete is lost.
  bool DeleteVersion(const ObjectInfo& object) override;
  void DeleteFolder(const std::string& folder) override;

  /// Open in two steps, so that the first can be cached. The first gives null if there is no such object.
  std::shared_ptr<const OpenedObject> Fetch(const std::string& url) const;
  std::unique_ptr<ObjectReader> ReaderOf(std::shared_ptr<const OpenedObject> object) const;

  /// A hidden object is an upload that has not been completed. The bucket's lifecycle rule removes stale ones.
  HiddenObject CreateHidden(const std::string& url, const std::string& owner, Millis stale_before) override;
  Publication Publish(const std::string& url, const std::string& ticket) override;
  void Release(const std::string& url, const std::string& ticket) override;
  void Discard(const std::string& url, const std::string& ticket) override;

 private:
  std::shared_ptr<Account> account_;
};

}  // namespace moulin::storage
