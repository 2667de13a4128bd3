#pragma once

#include <set>
#include <string>
#include <vector>

#include "load/feed/feed_plan.h"

namespace moulin::load {

/// Follows the columns that the source adds, renames and drops, whether a statement says so or only its rows show it.
/// `events` are those of the table that is copied, and `names` those of the columns that the unit's rows have.
void FollowColumns(const TrackedLoad& load, const std::string& lane,
                   const std::vector<const format::SourceEvent*>& events, const std::set<std::string>& names,
                   FeedState& memory, FeedPlan& plan);

}  // namespace moulin::load
