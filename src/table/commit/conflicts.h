#pragma once

#include "catalog/reader.h"
#include "table/read/staged.h"

namespace moulin::table {

/// Snapshot isolation for rows that were staged after reading the table as `read`. Throws ConflictError if a commit
/// since then, up to `now`, wrote one of their keys or rows, or if that can no longer be told.
void CheckNoLaterWrites(const Lake& lake, catalog::Reader& snapshot, const Table& read, const Table& now,
                        const Staged& staged);

}  // namespace moulin::table
