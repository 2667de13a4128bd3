#pragma once

#include "common/error.h"
#include "dynamic/plan/bound_plan.h"
#include "dynamic/plan/stacking.h"

namespace moulin::dynamic {

/// The query has a construct that no change can be followed through. The message is its name.
class UnfollowedConstruct : public Error {
  using Error::Error;
};

/// Takes the query's plan, whose filters have been pushed down, apart into nodes. Throws UnfollowedConstruct.
Translation Translate(duckdb::ClientContext& context, BoundPlan& query, ColumnMaker& maker);

}  // namespace moulin::dynamic
