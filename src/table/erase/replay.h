#pragma once

// The rows of a keyed table that no file need have: those that its merge rules made of changes between two folds.

#include <functional>

#include "table/read/table_view.h"

namespace moulin::table {

/// Replays the changes of all retained versions. `visit` gets each row as a change left it, a stretch of versions at a
/// time, and the columns that the table had then. The rows have the key, and those of `wanted.columns` that it had.
/// Keys that fail `wanted.filters` may be left out.
void ForEachReplay(const Lake& lake, catalog::Reader& snapshot, const TablePtr& table,
                   const columnar::Projection& wanted,
                   const std::function<void(std::vector<columnar::ScanPart> rows, const columnar::Fields& had)>& visit);

}  // namespace moulin::table
