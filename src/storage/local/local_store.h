#pragma once

#include <mutex>
#include <set>
#include <string>

#include "storage/object_store.h"

namespace moulin::storage {

/// When the file was modified. Nothing if it is not the version of a local file.
std::optional<Millis> TimeOfLocalVersion(std::string_view version);

/// Files of this machine, named by "file:" URLs or by paths.
class LocalStore final : public ObjectStore {
 public:
  /// Has Sync also make durable the folders between this one and a file. Call it before any use.
  void SetRoot(const std::string& folder);

  std::unique_ptr<ObjectReader> Open(const std::string& url) override;
  std::unique_ptr<ObjectWriter> Create(const std::string& url) override;
  void Sync(const std::vector<std::string>& urls) override;
  std::optional<ObjectInfo> Stat(const std::string& url) override;
  std::vector<ObjectInfo> List(const std::string& folder, bool recursive) override;
  bool IsBeingWritten(const std::string& url) override;
  void Move(const std::string& from, const std::string& to) override;
  void Delete(const std::string& url) override;
  bool DeleteVersion(const ObjectInfo& object) override;
  void DeleteFolder(const std::string& folder) override;

 private:
  /// The folders above `folder`, up to the root, unless this store has synced them for it.
  std::vector<std::string> UnsyncedParents(std::string folder);

  std::string root_;
  std::mutex mutex_;
  /// Folders whose own names are known to be durable.
  std::set<std::string> rooted_;
};

}  // namespace moulin::storage
