#pragma once

#include "load/stage/load_batch.h"

namespace moulin::load {

/// Runs the COPY's query once over the rows of all units, and stages its result.
///
/// If the query fails, halving the source rows finds those that make it fail. They are rejected, or their units
/// failed, as the COPY says, and the query runs again without them. Such a row's `line` is its number in its unit.
void StageThroughQuery(LoadBatch& loading);

}  // namespace moulin::load
