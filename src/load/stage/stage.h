#pragma once

#include <vector>

#include "load/copy.h"
#include "load/feed/feed_tracker.h"
#include "load/load_unit.h"

namespace moulin::pipe {

/// Reads portions side by side, passes them through the COPY's query if it has one, changes the table as they and the
/// COPY say, and stages their rows in order. Returns an outcome for each. A bad row fails its portion, unless the COPY
/// continues on errors. What follows a portion that cannot be read for now always waits for it, if it has a lane; and
/// so do all other lanes after a truncate in one that has rivals.
///
/// Throws BatchError if a portion fails once it has changed the transaction.
std::vector<FileOutcome> Stage(table::Transaction& transaction, const Copy& copy, const std::vector<Portion>& portions,
                               OnFailure on_failure, Follower& follower, const LoadHooks& hooks);

}  // namespace moulin::pipe
