#pragma once

// In a table with totals, an old image takes its values back. Which rows do so is decided once, when they are staged,
// so that it depends neither on the columns that a query reads nor on those that the table has later.

#include <set>
#include <string_view>

#include "columnar/rows/row_buffer.h"
#include "table/lake/table.h"

namespace moulin::table {

/// The value of `_merge_hint` on an UPDATE_BEFORE or DELETE that is a retraction. Without it, either removes its key.
/// A writer that knows a DELETE to have its whole old row may give the hint itself, as the row may be all NULLs.
inline constexpr std::string_view kRetractHint = "retract";

/// `rows`, which have the staging columns and have passed CheckRows, with that hint on those that
/// MergeRules::Retracts describes. Throws InputError, with the row's number, if the table cannot take one.
columnar::RowBuffer WithRetractions(columnar::Engine& engine, const Table& table, const columnar::RowBuffer& rows);

/// `rows`, with the staging columns, whose writer knows each DELETE to have its whole old row.
columnar::RowBuffer WithWholeDeletes(columnar::Engine& engine, const Table& table, const columnar::RowBuffer& rows);

/// Whether rows that WithRetractions gave under the rules `then` are also what it would give under `now`.
bool MarksStillHold(const columnar::RowBuffer& rows, const MergeRules& then, const MergeRules& now);

/// `rows`, with the staging columns, in which the writer left the columns `defaulted` to their defaults. In a table
/// that retracts, a DELETE that was given only its key is NULL in them again, or it would pass for a retraction.
columnar::RowBuffer WithBareDeletes(columnar::Engine& engine, const Table& table, const columnar::RowBuffer& rows,
                                    const std::set<FieldId>& defaulted);

}  // namespace moulin::table
