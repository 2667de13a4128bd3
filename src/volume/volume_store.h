#pragma once

#include <memory>

#include "storage/s3/bucket_store.h"
#include "volume/volume.h"

namespace moulin::volume {

/// How to reach a volume in a bucket: by its connection, or by the environment if it has none. Throws
/// UnavailableError if this process lacks a variable that the connection refers to.
storage::CloudSettings SettingsOf(table::Transaction& transaction, const Volume& volume);

/// The same store for as long as the settings stay the same.
std::shared_ptr<storage::BucketStore> BucketOf(table::Transaction& transaction, const Volume& volume);

}  // namespace moulin::volume
