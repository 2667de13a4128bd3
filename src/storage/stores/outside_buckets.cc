#include "storage/stores/outside_buckets.h"

#include "storage/stores/stores.h"
#include "storage/url.h"

namespace moulin::storage {

std::unique_ptr<ObjectReader> OutsideBuckets::Open(const std::string& url) {
  return IsBucketUrl(url) ? OpenStore(url)->Open(url) : ForwardingStore::Open(url);
}

std::optional<ObjectInfo> OutsideBuckets::Stat(const std::string& url) {
  return IsBucketUrl(url) ? OpenStore(url)->Stat(url) : ForwardingStore::Stat(url);
}

}  // namespace moulin::storage
