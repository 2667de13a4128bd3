#pragma once

#include <map>
#include <span>
#include <string>

#include "table/commit/transaction.h"

namespace moulin::source {

/// The files that a table's pipe has seen in a volume and not yet loaded, where their order matters. Each keeps the
/// place that it got when it was first seen, even if it is mended, or is out of reach for a while.
class WaitingFiles {
 public:
  struct Sighting {
    /// Files that were first seen together have the same.
    int64_t number = 0;
    Millis modified = 0;
  };

  WaitingFiles(catalog::Reader& snapshot, ObjectId table, const std::string& location);

  /// Has the commit take one file's place away.
  static void Remove(table::Transaction& transaction, ObjectId table, const std::string& location,
                     const std::string& url);

  /// Whether it has a place in the catalog.
  bool Has(const std::string& url) const;
  /// A file that is new gets a number after all that were stored.
  Sighting See(const storage::ObjectInfo& file);

  /// Has the commit store the places of `waiting`, which have been seen. If it `loads` a file, those that have gone
  /// lose theirs. Call Saved once it has landed.
  void SaveOnCommit(table::Transaction& transaction, std::span<const storage::ObjectInfo> done,
                    std::span<const storage::ObjectInfo> waiting, bool loads) const;
  void Saved(std::span<const storage::ObjectInfo> done, std::span<const storage::ObjectInfo> waiting, bool loads);

 private:
  struct Entry {
    Sighting sighting;
    bool stored = false;
    bool seen = false;
  };

  std::string kind_;
  /// By the fingerprint of the URL.
  std::map<std::string, Entry> entries_;
  int64_t next_number_ = 1;
  bool any_stored_ = false;
  bool all_stored_ = true;
  bool has_dropped_gone_ = false;
};

}  // namespace moulin::source
