#pragma once

#include "columnar/rows/row_buffer.h"
#include "table/model/definition.h"

namespace moulin::table {

/// Of the rows that a commit both adds and deletes, in order, those that a later row of their key has taken the place
/// of. Flink writes a key's earlier rows of one checkpoint so, and the merge rules have to see them too.
/// `live` has the rows that it adds, and `deleted_keys` those of its equality deletes.
columnar::RowBuffer Superseded(columnar::Engine& engine, const Definition& definition, columnar::RowBuffer unborn,
                               const columnar::RowBuffer& live, const columnar::RowBuffer& deleted_keys);

}  // namespace moulin::table
