#pragma once

#include <map>

#include "load/feed/feed_state.h"
#include "table/commit/transaction.h"

namespace moulin::load {

/// `rows` are about to be staged, and have some of the table's columns and the staging columns. Each of them that
/// `origins` names, by its position, has a new key; it gets the values that its hint leaves unchanged from the row that
/// its origin removed. Throws InputError if that row cannot be found.
columnar::RowBuffer WithCarriedValues(table::Transaction& transaction, ObjectId table,
                                      const std::map<int64_t, MoveOrigin>& origins, const columnar::RowBuffer& rows);

}  // namespace moulin::load
