#pragma once

// The `data-expire.*` properties: rows are deleted once the time in one of their columns is old enough.

#include "table/lake/lake.h"

namespace moulin::table {

/// Deletes the rows that are due, in transactions like any DELETE's. Returns how many.
int64_t ExpireData(const Lake& lake, ObjectId table);

}  // namespace moulin::table
