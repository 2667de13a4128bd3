#pragma once

// A folder of backups, here or in a bucket, has `files/`, which is laid out as the warehouse is, and in `catalogs/` a
// SQLite catalog for each backup, which also lists that backup's files. The catalog comes last, so a backup is whole or
// absent. Nothing in the folder is a lake that could be written or cleaned by mistake.

#include <functional>
#include <string>
#include <vector>

#include "table/lake/lake.h"

namespace moulin::table {

/// A setting that every restore gives a new value. Transaction numbers from under another value may have been reused.
inline constexpr const char* kRestoreId = "restore_id";

struct BackupReport {
  /// The URL of the backup's catalog.
  std::string url;
  int64_t files = 0;
  /// Of those that were not there already.
  int64_t files_copied = 0;
  int64_t bytes_copied = 0;
  std::vector<std::string> warnings;
};

/// Adds the lake as it is now to the backups in `folder`. Writers and cleanup go on meanwhile.
BackupReport BackUp(const Lake& lake, const std::string& folder);

struct RestoreOptions {
  /// A folder of backups, for its newest, or the catalog of one.
  std::string backup;
  /// A folder without a catalog.
  std::string lake;
  /// By default `warehouse` in that folder.
  std::string warehouse;
  /// The warehouse may hold files, as when only the catalog was lost. No other catalog may use it any more.
  bool reuse_warehouse = false;
  /// Missing and damaged files are warnings.
  bool allow_damage = false;
};

/// Makes a lake from a backup. It appears whole, after `prepare` has had its catalog.
BackupReport Restore(const RestoreOptions& options, const std::function<void(catalog::Writer&)>& prepare);

}  // namespace moulin::table
