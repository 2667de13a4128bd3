#pragma once

#include "iceberg/puffin/statistics.h"
#include "table/commit/pending_commit.h"

namespace moulin::table {

/// How the URLs of the statistics files that Moulin writes begin.
std::string OwnStatisticsPrefix(const iceberg::TableMetadata& base);
bool IsOurs(const iceberg::TableMetadata& base, const iceberg::StatisticsFile& file);
/// The URLs of the statistics files that Moulin wrote.
std::vector<std::string> OwnStatisticsFiles(const iceberg::TableMetadata& base);

/// In the base store's current snapshot.
int64_t RowsIn(const iceberg::TableMetadata& base);
/// How many rows have changed since the sketches were made.
int64_t DriftOf(const iceberg::TableMetadata& base);

/// The last step of a pending commit. Spark uses only the statistics of the very snapshot that it reads, so ours move
/// on to the newest until half of the rows have changed. Those of expired snapshots go.
void CarryStatistics(const iceberg::TableMetadata& before, PendingCommit& commit);

}  // namespace moulin::table
