#pragma once

#include "columnar/rows/row_source.h"
#include "table/model/definition.h"

namespace moulin::stream {

/// `min_delta`: the fewest changes that have the same effect as `changes`, which are in order and have the change
/// columns. A row keeps the transaction of its last change; the offsets are in order but have gaps.
///
/// Without a key, a row is followed from one update to the next by its values, and all of `changes` is held in memory.
columnar::RowBuffer NetChanges(columnar::Engine& engine, const table::Definition& definition,
                               columnar::RowBuffer changes);

/// The rows of a table before `net`, a result of NetChanges, given its `rows` after.
columnar::RowBuffer Undo(columnar::Engine& engine, const table::Definition& definition, const columnar::RowPieces& rows,
                         const columnar::RowBuffer& net);

}  // namespace moulin::stream
