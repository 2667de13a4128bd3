#pragma once

#include <string>

#include "table/commit/transaction.h"
#include "table/lake/lake.h"

namespace moulin::table {

/// What a writer does for a table after its commit, so that a lake without a server stays fast and small: it folds if
/// the backlog has passed a limit, and now and then expires what is due.
void KeepUpAfterWrite(const Lake& lake, ObjectId table);

}  // namespace moulin::table
