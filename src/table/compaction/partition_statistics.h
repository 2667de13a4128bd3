#pragma once

#include "iceberg/puffin/statistics.h"
#include "table/commit/new_files.h"

namespace moulin::table {

/// Whether the base store is or was partitioned, and has files.
bool HasPartitions(const Table& table);

/// Writes Iceberg's partition statistics file for the current snapshot of a table that HasPartitions.
iceberg::StatisticsFile WritePartitionStatistics(const Lake& lake, const Table& table, const std::string& url);

}  // namespace moulin::table
