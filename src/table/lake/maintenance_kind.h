#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/error.h"

namespace moulin::table {

enum class MaintenanceKind : uint8_t {
  kFold,
  kRewrite,
  kCleanup,
  kChangeCompaction,
  kBinlogCompaction,
  kManifests,
  kBuckets,
  kSortOrder,
  kOrphans,
  kDataExpiry,
  kIndex,
  kAnalyze,
  /// Of garbage, which belongs to no table, and so is done for ObjectId().
  kDeletion,
  /// No task, but it can keep failing as one does: reading a table to see what is due.
  kReading,
};

/// As the optimizing history stores and shows them.
inline constexpr auto kMaintenanceNames = std::to_array<std::string_view>(
    {"fold", "rewrite", "cleanup", "change-compaction", "binlog-compaction", "manifests", "buckets", "sort-order",
     "orphans", "data-expiry", "index", "analyze", "deletion", "reading"});

inline std::string NameOf(MaintenanceKind kind) { return std::string(kMaintenanceNames.at(static_cast<size_t>(kind))); }

template <typename Json>
void to_json(Json& json, const MaintenanceKind& kind) {
  json = NameOf(kind);
}

template <typename Json>
void from_json(const Json& json, MaintenanceKind& kind) {
  const auto name = json.template get<std::string>();
  const auto* found = std::ranges::find(kMaintenanceNames, name);
  if (found == kMaintenanceNames.end()) throw CorruptError("'{}' is no kind of maintenance", name);
  kind = static_cast<MaintenanceKind>(found - kMaintenanceNames.begin());
}

}  // namespace moulin::table
