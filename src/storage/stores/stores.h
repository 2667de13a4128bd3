#pragma once

// Stores are made here, by the scheme of their URL. No other room names the class of a bucket's store.

#include <memory>
#include <string>

#include "common/text/properties.h"
#include "storage/object_store.h"

namespace moulin::storage {

/// What a connection says of how to reach a store. The environment supplies what it lacks.
struct StoreAccess {
  /// The scheme whose protocol to speak. Empty for that of the URL.
  std::string scheme;
  Properties settings;

  bool operator==(const StoreAccess&) const = default;
};

/// A store that serves `url`. It is cheap to make, and its readers and writers may outlive it. Throws InputError if the
/// settings cannot work.
std::unique_ptr<ObjectStore> OpenStore(const std::string& url, const StoreAccess& access = {});

/// The store of a lake whose warehouse is the folder `url` in a bucket. As the lake's files never change, it may cache
/// `cache_bytes` of them. Other URLs go to `local`, which must outlive it.
std::unique_ptr<ObjectStore> OpenWarehouse(const std::string& url, ObjectStore& local, int64_t cache_bytes);

/// Throws InputError for those of a connection's settings that cannot work in any environment.
void CheckStoreAccess(const StoreAccess& access);

}  // namespace moulin::storage
