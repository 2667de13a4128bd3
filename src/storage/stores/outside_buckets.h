#pragma once

#include <string>

#include "storage/forwarding_store.h"

namespace moulin::storage {

/// A local store that also reads objects in any bucket, where a registered table may have its files. The endpoint and
/// keys are the environment's. It writes and deletes nothing in a bucket.
class OutsideBuckets final : public ForwardingStore {
 public:
  using ForwardingStore::ForwardingStore;

  std::unique_ptr<ObjectReader> Open(const std::string& url) override;
  std::optional<ObjectInfo> Stat(const std::string& url) override;
};

}  // namespace moulin::storage
