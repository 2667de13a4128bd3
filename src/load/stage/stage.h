#pragma once

#include <vector>

#include "load/copy.h"
#include "load/feed/feed_tracker.h"
#include "load/load_unit.h"

namespace moulin::load {

/// Reads units side by side, passes them through the COPY's query if it has one, changes the table as they and the
/// COPY say, and stages their rows in order. Returns an outcome for each. A bad row fails its unit, unless the COPY
/// continues on errors. What follows a unit that cannot be read for now always waits for it, if it has a lane; and
/// so do all other lanes after a truncate in one that has rivals.
///
/// Throws BatchError if a unit fails once it has changed the transaction.
std::vector<LoadOutcome> Stage(table::Transaction& transaction, const Copy& copy, const std::vector<LoadUnit>& units,
                               OnFailure on_failure, FeedTracker& tracker, const LoadHooks& hooks);

}  // namespace moulin::load
