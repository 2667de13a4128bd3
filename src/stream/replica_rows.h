#pragma once

#include <optional>
#include <vector>

#include "columnar/rows/row_buffer.h"
#include "table/commit/transaction.h"

namespace moulin::stream {

// Rows to stage in a copy of a table. They are exact, so the copy's merge function has no say.

columnar::RowBuffer AllRows(const table::Lake& lake, const table::TablePtr& table);

/// What has changed since transaction `after`. Absent if that cannot be told any more, or not row by row.
std::optional<columnar::RowBuffer> RowsChangedSince(table::Transaction& transaction, const table::TablePtr& table,
                                                    TxnId after);

/// For a copy without a key: the ids of rows with the values of those that `changes` remove, as Stage takes them.
/// Absent if it lacks one.
std::optional<std::vector<int64_t>> FindRemovedRows(table::Transaction& transaction, ObjectId copy,
                                                    const columnar::RowBuffer& changes);

}  // namespace moulin::stream
