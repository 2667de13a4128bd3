#pragma once

// The retention that other engines may set on a tag or a branch, as the spec's Snapshot Retention Policy has it.

#include <set>
#include <string>
#include <vector>

#include "iceberg/metadata.h"

namespace moulin::iceberg {

/// In the summary of a snapshot that is dated before the commit that added it: the time of that commit.
inline constexpr const char* kWrittenAtSummary = "moulin.written-at";

/// The time from which a snapshot's age is counted.
Millis WrittenAt(const Snapshot& snapshot);

/// The tags and branches whose snapshots are older than their `max-ref-age-ms`, or the table's. Never main.
std::vector<std::string> OutlivedRefs(const TableMetadata& table, Millis now);

/// The snapshot of each ref, and the ancestors that a branch's own settings keep.
std::set<SnapshotId> KeptByRefs(const TableMetadata& table, Millis now);

}  // namespace moulin::iceberg
