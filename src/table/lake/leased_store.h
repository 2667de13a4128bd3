#pragma once

#include "catalog/backend.h"
#include "catalog/catalog.h"
#include "common/error.h"
#include "storage/object_store.h"

namespace moulin::table {

/// A store that tells a file which cleanup took, after this process had lost its read lease, from a damaged lake.
class LeasedStore final : public storage::ObjectStore {
 public:
  LeasedStore(storage::ObjectStore& store, const catalog::Catalog& catalog) : store_(store), catalog_(catalog) {}

  std::unique_ptr<storage::ObjectReader> Open(const std::string& url) override {
    auto reader = store_.Open(url);
    if (!reader && url.starts_with(catalog_.GetWarehouse().url + "/") && catalog_.GetBackend().LostReadLease()) {
      throw UnavailableError(
          "this process lost touch with the catalog, and with it its lease on {}, which is gone; run the transaction "
          "again",
          url);
    }
    return reader;
  }

  std::unique_ptr<storage::ObjectWriter> Create(const std::string& url) override { return store_.Create(url); }
  void Sync(const std::vector<std::string>& urls) override { store_.Sync(urls); }
  std::optional<storage::ObjectInfo> Stat(const std::string& url) override { return store_.Stat(url); }
  std::vector<storage::ObjectInfo> List(const std::string& folder, bool recursive) override {
    return store_.List(folder, recursive);
  }
  bool IsBeingWritten(const std::string& url) override { return store_.IsBeingWritten(url); }
  void Move(const std::string& from, const std::string& to) override { store_.Move(from, to); }
  void Delete(const std::string& url) override { store_.Delete(url); }
  bool DeleteVersion(const storage::ObjectInfo& object) override { return store_.DeleteVersion(object); }
  void DeleteFolder(const std::string& folder) override { store_.DeleteFolder(folder); }

 private:
  storage::ObjectStore& store_;
  const catalog::Catalog& catalog_;
};

}  // namespace moulin::table
