#pragma once

// Flink and Spark write each checkpoint once by noting it in its snapshot's summary. After a restart they walk back
// from the current snapshot to find their last, and would write it again if that had expired.

#include <vector>

#include "iceberg/metadata.h"

namespace moulin::table {

/// The summary entries of each writer's last checkpoint, if that is in a snapshot before index `first_kept`. One from
/// more than a week before `now` is forgotten, as every run of a job is a new writer.
std::vector<Properties> LastCheckpointsBefore(const iceberg::TableMetadata& store, size_t first_kept, Millis now);

}  // namespace moulin::table
