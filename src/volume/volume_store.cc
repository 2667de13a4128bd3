#include "volume/volume_store.h"

#include "common/text/text.h"
#include "storage/s3/location.h"
#include "volume/connection.h"

namespace moulin::volume {

storage::CloudSettings SettingsOf(table::Transaction& transaction, const Volume& volume) {
  if (volume.connection.empty()) {
    return storage::CloudSettings::From(storage::BucketLocation::Parse(volume.location).scheme, {});
  }
  const StorageConnection connection = GetConnection(transaction, volume.connection);
  return storage::CloudSettings::From(Lower(connection.type), WithSecrets(connection.settings));
}

std::shared_ptr<storage::BucketStore> BucketOf(table::Transaction& transaction, const Volume& volume) {
  constexpr size_t kMostKept = 256;
  using Key = std::pair<const columnar::Engine*, storage::CloudSettings>;
  static std::mutex mutex;
  // Never destroyed, as the SDK's own statics may be gone by then.
  static auto& stores = *new std::map<Key, std::shared_ptr<storage::BucketStore>>();
  const Key key(&transaction.GetLake().Engine(), SettingsOf(transaction, volume));
  const std::scoped_lock lock(mutex);
  if (stores.size() >= kMostKept) stores.clear();
  std::shared_ptr<storage::BucketStore>& store = stores[key];
  if (!store) store = std::make_shared<storage::BucketStore>(key.second);
  return store;
}

}  // namespace moulin::volume
