#pragma once

#include "dynamic/model/dynamic_table.h"

namespace moulin::dynamic {

/// One refresh that had something to do.
struct RefreshRecord {
  Millis started_at = 0;
  Millis duration = 0;
  bool is_incremental = false;
  /// Why it was not.
  std::string reason;
  int64_t rows_removed = 0;
  int64_t rows_added = 0;
  /// The dynamic table's own transaction after it, and by their names those of its sources.
  TxnId txn;
  Properties sources;
  /// Empty unless it failed.
  std::string error;
};

/// Only a table's last thousand or so are kept.
void AddRefresh(catalog::Writer& writer, const DynamicTable& table, const RefreshRecord& refresh);
void ForgetRefreshes(catalog::Writer& writer, ObjectId dynamic_table);
/// Newest first.
std::vector<RefreshRecord> RefreshesOf(catalog::Reader& snapshot, const DynamicTable& table);

/// Each source's transaction, by its name.
Properties VersionsOf(const RefreshProgress& progress);

}  // namespace moulin::dynamic
