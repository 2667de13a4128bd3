#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "columnar/parquet/file_writer.h"
#include "common/clock.h"
#include "common/text/properties.h"
#include "table/model/property_names.h"

namespace moulin::table {

inline constexpr int kMostBuckets = 1024;

/// A table's properties, parsed, with their defaults. Those that name columns are in MergeRules.
struct Settings {
  int base_buckets = 4;
  int change_buckets = 4;
  bool ignore_delete = false;

  Millis change_ttl = 7 * kDay;
  Millis keep_duration = 720 * kMinute;
  int64_t keep_min_count = 1;
  /// For how much longer a version stays while a dynamic table has yet to move past it.
  Millis keep_extension = kDay;
  bool cleanup_enabled = true;
  int64_t previous_metadata_files = 20;
  bool deletes_old_metadata = true;

  bool optimizing_enabled = true;
  int64_t target_size = 128 << 20;
  int64_t minor_file_count = 12;
  Millis minor_interval = kMinute;
  double major_duplicate_ratio = 0.1;
  Millis full_interval = 0;  ///< Zero is never.
  /// The virtual cluster whose optimizers take its tasks, in upper case.
  std::string optimizing_group = "DEFAULT";
  double optimizing_quota = 0.5;
  bool auto_index = true;

  bool orphans_enabled = true;
  Millis orphan_age = 2880 * kMinute;
  bool data_expiry_enabled = false;
  Millis data_retention = 0;

  /// For how long a change may be missing from what the REST catalog shows.
  Millis rest_staleness = 0;

  bool binlog_enabled = false;
  bool row_binlog = false;  ///< Enabled, and in ROW format: the table has a binlog store.
  Millis binlog_ttl = kDay;
  Millis binlog_extension = kDay;
  int64_t binlog_max_bytes = INT64_MAX;
  int64_t binlog_max_transactions = INT64_MAX;

  columnar::WriteSettings write;

  /// Throws InputError for a value that cannot work.
  static Settings From(const Properties& properties);
};

/// Throws InputError if the property promises what Moulin does not do. It is for one that is being set: a table that
/// has it stored still opens.
void CheckCanHonour(std::string_view name, std::string_view value);

/// A property's name in its usual spelling. Throws InputError, suggesting the nearest, if there is no such property.
std::string PropertyName(std::string_view name);

}  // namespace moulin::table
