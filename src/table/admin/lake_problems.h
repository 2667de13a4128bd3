#pragma once

#include <optional>
#include <vector>

#include "table/lake/lake.h"
#include "table/model/problem.h"

namespace moulin::table {

/// Absent unless the clock is in doubt.
std::optional<Problem> JumpOfClock(const catalog::LakeTime& time);

/// The damage that shows in the catalog's objects and in the tables' present metadata, and a clock that is likely
/// wrong.
std::vector<Problem> ProblemsOfLake(const Lake& lake, catalog::Reader& snapshot);

}  // namespace moulin::table
