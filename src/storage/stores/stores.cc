#include "storage/stores/stores.h"

#include <map>

#include "storage/local/local_store.h"
#include "storage/s3/bucket_store.h"
#include "storage/s3/warehouse_store.h"
#include "storage/url.h"

namespace moulin::storage {
namespace {

struct StoreType {
  std::unique_ptr<ObjectStore> (*open)(const StoreAccess& access);
  std::unique_ptr<ObjectStore> (*open_warehouse)(const std::string& url, ObjectStore& local, int64_t cache_bytes);
  void (*check)(std::string_view scheme, const Properties& settings);
};

constexpr StoreType kS3Protocol = {
    .open = [](const StoreAccess& access) -> std::unique_ptr<ObjectStore> {
      return std::make_unique<BucketStore>(CloudSettings::From(access.scheme, access.settings));
    },
    .open_warehouse = [](const std::string& url, ObjectStore& local, int64_t cache_bytes)
        -> std::unique_ptr<ObjectStore> { return std::make_unique<WarehouseStore>(url, local, cache_bytes); },
    .check = CheckCloudSettings};

/// `scheme` is as BucketSchemeOf gives it.
const StoreType& TypeOf(const std::string& scheme) {
  static const std::map<std::string, StoreType> kTypes = {
      {"s3", kS3Protocol}, {"oss", kS3Protocol}, {"cos", kS3Protocol}};
  return kTypes.at(scheme);
}

}  // namespace

std::unique_ptr<ObjectStore> OpenStore(const std::string& url, const StoreAccess& access) {
  if (!IsBucketUrl(url)) return std::make_unique<LocalStore>();
  const std::string scheme = access.scheme.empty() ? BucketSchemeOf(url) : access.scheme;
  return TypeOf(scheme).open({scheme, access.settings});
}

std::unique_ptr<ObjectStore> OpenWarehouse(const std::string& url, ObjectStore& local, int64_t cache_bytes) {
  return TypeOf(BucketSchemeOf(url)).open_warehouse(url, local, cache_bytes);
}

void CheckStoreAccess(const StoreAccess& access) { TypeOf(access.scheme).check(access.scheme, access.settings); }

}  // namespace moulin::storage
