#pragma once

// The order that `'sort-order' = 'auto'` chooses.

#include <optional>
#include <string>
#include <vector>

#include "table/lake/lake.h"
#include "table/lake/metrics.h"

namespace moulin::table {

/// Under `auto`: why the table's order should change to follow its filters, or nothing.
std::string NewSortOrderDue(const Table& table, const Usage& usage);
/// Makes that change, if it is due. Rewrites then sort the files.
void ChooseSortOrder(const Lake& lake, ObjectId table, const Usage& usage);

}  // namespace moulin::table
