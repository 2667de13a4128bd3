#pragma once

#include <functional>
#include <vector>

#include "table/read/files.h"

namespace moulin::table {

/// What a NULL stands for in rows that are tested.
enum class Nulls : uint8_t {
  kAreValues,
  /// The rows may just lack the value, as a delete or a version from before a column does. A part of a condition that
  /// needs it is then neither true nor false.
  kAreUnknown,
};

/// Which rows of a table are to be erased.
struct RowTest {
  /// Some of the table's present columns, and at least one.
  columnar::Fields columns;
  /// The positions of those rows that pass. Their leading columns are `columns`. Called on one thread.
  std::function<PositionsPtr(const columnar::RowBuffer& rows, Nulls nulls)> passing;
};

/// For each part, the positions in its source of the rows that pass. Null if none does.
std::vector<PositionsPtr> PassingRows(columnar::Engine& engine, const std::vector<columnar::ScanPart>& parts,
                                      const RowTest& test, Nulls nulls);

/// The positions in its source of all rows that a part gives under the filters. Null if it gives none.
PositionsPtr PositionsOf(const columnar::ScanPart& part, columnar::Projection filtered = {});

}  // namespace moulin::table
