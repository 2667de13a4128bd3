#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "common/cache.h"
#include "table/lake/lake.h"

namespace moulin::server::rest {

/// One store of a table, as a client is shown it.
struct ShownStore {
  table::TablePtr table;
  table::Store store = table::Store::kBase;

  const table::MetadataPtr& Metadata() const { return table->Metadata(store); }
};

/// What each client was last shown of each store, so that its writes do not starve beside a pipe.
///
/// Iceberg's writers start again whenever the table has moved, and Spark gives up an UPDATE or MERGE if it has gained
/// any delete file. So a client that has scanned rows to change them goes on being shown the version that it scanned,
/// and both it and one whose last commit was stale may commit on what they were shown. The commit is then checked row
/// by row. Forgetting any of this only costs a failed commit. Safe on any thread.
class Shown {
 public:
  explicit Shown(const table::Lake& lake) : lake_(lake) {}

  // `key` is from KeyOf. For a client without a name nothing is noted.

  static std::string KeyOf(const std::string& client, ObjectId table, table::Store store);

  /// `may_change` is for a client that does not report its scans, so that any load may be the start of an UPDATE.
  void NoteLoad(const std::string& key, const ShownStore& view, bool may_change);
  void NoteScanToChange(const std::string& key, SnapshotId snapshot);
  void NoteConflict(const std::string& key);
  void NoteCommit(const std::string& key, const ShownStore& view);

  /// The version that the client scanned, while its commit is awaited.
  std::optional<ShownStore> Held(const std::string& key);
  /// Null unless the client may commit on what it was shown.
  table::MetadataPtr BaseForCommit(const std::string& key);

 private:
  struct Client {
    /// Newest last.
    std::vector<ShownStore> views;
    Millis held_until = 0;
    Millis contended_until = 0;
  };

  void Change(const std::string& key, const std::function<void(Client&)>& change);

  const table::Lake& lake_;
  std::mutex mutex_;
  Cache clients_{64 << 20};
};

}  // namespace moulin::server::rest
