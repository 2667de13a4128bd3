#pragma once

// Writing a table by the values of its rows, for an owner that keeps it equal to something else.

#include "table/commit/transaction.h"

namespace moulin::table {

/// How many rows went and came. One that changed is among both.
struct RowCounts {
  int64_t removed = 0;
  int64_t added = 0;
};

/// Takes `removed` out of a table and puts `added` in. Both have the table's columns, and a row that is in both stays
/// as it is. Absent if a table without a key lacks one of the rows, which leaves the transaction of no use.
std::optional<RowCounts> StageReplacement(Transaction& transaction, ObjectId table, columnar::RowBuffer removed,
                                          columnar::RowBuffer added, const std::string& operation);

/// Gives a table these rows, which have its columns in the same order, by writing only the difference.
RowCounts StageDifference(Transaction& transaction, ObjectId table, columnar::RowBuffer rows,
                          const std::string& operation);

/// The same for a table that has none, whose base store then gets them directly.
RowCounts StageFirstRows(Transaction& transaction, ObjectId table, columnar::RowBuffer rows,
                         const std::string& operation);

/// Removes the rows that pass the filters.
void StageRemovalOf(Transaction& transaction, ObjectId table, const decltype(columnar::Projection::filters)& filters,
                    const std::string& operation);

}  // namespace moulin::table
