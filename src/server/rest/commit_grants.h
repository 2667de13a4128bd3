#pragma once

#include "server/rest/call.h"
#include "table/outside/commit.h"

namespace moulin::server::rest {

/// Throws ForbiddenError unless the client may make each of the commit's updates to `table`. What a snapshot does to
/// rows is known only once its files have been compared, so that check is left in `commit`. `call` must outlive it.
void NeedToCommit(const RestCall& call, const sql::Grants& grants, const catalog::TableRecord& table,
                  table::OutsideCommit& commit);

}  // namespace moulin::server::rest
