#pragma once

// A table's statistics, as Iceberg keeps them for the base store. Of another engine's, only what the metadata itself
// says is used: their files are never opened or deleted.

#include <map>
#include <string>

#include "table/commit/carried_statistics.h"
#include "table/commit/pending_commit.h"

namespace moulin::table {

struct Analysis {
  int64_t files = 0;
  int64_t bytes = 0;
};

/// Sketches every column of a simple type in the base store's current snapshot, sums up its partitions, and commits
/// both. Unless `always`, sketches that are still good are kept, and no rows are read.
Analysis Analyze(const Lake& lake, ObjectId table, bool always);

/// Why the table should be analyzed, or nothing. Rows are read again only once a fifth of them have changed.
std::string AnalysisDue(const Table& table);

/// By column, for the base store's current snapshot. Estimates, which may be somewhat out of date.
std::map<FieldId, int64_t> DistinctCounts(const Table& table);

}  // namespace moulin::table
