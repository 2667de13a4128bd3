#pragma once

#include <string>

#include "storage/object_store.h"

namespace moulin::storage {

/// Serves URLs under the folder `recorded` from the folder `actual`, where either may be in a bucket. Iceberg's paths
/// are absolute, so this is what lets a lake be restored elsewhere without reading, or cleaning, the original's files.
class RelocatedStore final : public ObjectStore {
 public:
  /// `store` must outlive this.
  RelocatedStore(ObjectStore& store, std::string recorded, std::string actual)
      : store_(store), recorded_(std::move(recorded)), actual_(std::move(actual)) {}

  std::unique_ptr<ObjectReader> Open(const std::string& url) override { return store_.Open(Actual(url)); }
  std::unique_ptr<ObjectWriter> Create(const std::string& url) override { return store_.Create(Actual(url)); }
  void Sync(const std::vector<std::string>& urls) override;
  std::optional<ObjectInfo> Stat(const std::string& url) override;
  std::vector<ObjectInfo> List(const std::string& folder, bool recursive) override;
  bool IsBeingWritten(const std::string& url) override { return store_.IsBeingWritten(Actual(url)); }
  void Move(const std::string& from, const std::string& to) override { store_.Move(Actual(from), Actual(to)); }
  void Delete(const std::string& url) override { store_.Delete(Actual(url)); }
  bool DeleteVersion(const ObjectInfo& object) override;
  void DeleteFolder(const std::string& folder) override { store_.DeleteFolder(Actual(folder)); }

 private:
  std::string Actual(const std::string& url) const;

  ObjectStore& store_;
  std::string recorded_;
  std::string actual_;
};

}  // namespace moulin::storage
