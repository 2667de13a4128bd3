#pragma once

#include "sql/rights/grants.h"

namespace moulin::sql {

/// Throws ForbiddenError unless `grants` let a table, a view or a stream be given this name. Another's view, pipe or
/// dynamic table looks its bare names up anew at each run, and must not come to mean the newcomer by one.
void NeedToTakeName(const Grants& grants, table::Transaction& transaction, const catalog::Name& name);

}  // namespace moulin::sql
