#pragma once

// A table that leaves its base store's bucket count unset doubles it as it grows.

#include <string>

#include "table/lake/lake.h"

namespace moulin::table {

/// Why the count should grow, or nothing.
std::string MoreBucketsDue(const Lake& lake, const Table& table);

/// Doubles the count as often as is due. Rewrites then split the files.
void GrowBuckets(const Lake& lake, ObjectId table);

}  // namespace moulin::table
