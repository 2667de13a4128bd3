#pragma once

#include <memory>
#include <string>

#include "table/lake/lake.h"

namespace moulin::table {

struct LakeOptions {
  /// The folder that holds the catalog, or a PostgreSQL URL, which may hold a password and so is never shown.
  std::string location;
  /// Where a new lake keeps its tables: a folder, here or in a bucket. By default `warehouse` in the lake's folder.
  std::string warehouse;
  int threads = 0;
  int64_t memory = 0;
  CommitHooks hooks;
  /// If so, a lake of an older format is refused, and not upgraded.
  bool is_for_backup = false;
};

/// A lake with the parts that it runs on. It is created if it is not there.
class OpenedLake {
 public:
  /// Tests may pass a store, a clock and a catalog's database of their own, which must outlive this.
  explicit OpenedLake(const LakeOptions& options, storage::ObjectStore* store = nullptr, const Clock* clock = nullptr,
                      catalog::Backend* backend = nullptr);
  ~OpenedLake();

  const Lake& Get() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace moulin::table
