#pragma once

// The statistics files that table metadata lists. Any engine may have set an entry, so its path can be anything.

#include <map>
#include <string>
#include <vector>

#include "iceberg/metadata.h"
#include "iceberg/puffin/puffin.h"

namespace moulin::iceberg {

inline constexpr const char* kThetaBlob = "apache-datasketches-theta-v1";

enum class StatisticsKind : uint8_t { kTable, kPartition };

struct StatisticsFile {
  SnapshotId snapshot_id;
  std::string path;
  /// The JSON text of the entry's other members, by key.
  std::map<std::string, std::string> other_keys;

  static StatisticsFile OfTable(SnapshotId snapshot, std::string path, const std::vector<Blob>& blobs,
                                const EncodedPuffin& file);
  static StatisticsFile OfPartitions(SnapshotId snapshot, std::string path, int64_t size);

  int64_t Size() const;
  /// The `ndv` of each Theta sketch of one column. What does not parse is left out.
  std::map<FieldId, int64_t> DistinctCounts() const;
};

/// Throws CorruptError if an entry has no snapshot or no path.
std::vector<StatisticsFile> StatisticsOf(const TableMetadata& table, StatisticsKind kind);
void SetStatistics(TableMetadata& table, StatisticsKind kind, const std::vector<StatisticsFile>& files);

/// Of both kinds.
std::vector<std::string> StatisticsPaths(const TableMetadata& table);

}  // namespace moulin::iceberg
