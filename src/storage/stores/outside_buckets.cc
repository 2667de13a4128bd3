#include "storage/stores/outside_buckets.h"

#include "storage/s3/bucket_store.h"
#include "storage/s3/location.h"

namespace moulin::storage {
namespace {

BucketStore StoreOf(const std::string& url) {
  return {CloudSettings::From(BucketLocation::Parse(url).scheme, {}), stop};
}

}  // namespace

std::unique_ptr<ObjectReader> OutsideBuckets::Open(const std::string& url) {
  return IsBucketUrl(url) ? StoreOf(url).Open(url) : local_.Open(url);
}

std::optional<ObjectInfo> OutsideBuckets::Stat(const std::string& url) {
  return IsBucketUrl(url) ? StoreOf(url).Stat(url) : local_.Stat(url);
}

}  // namespace moulin::storage
