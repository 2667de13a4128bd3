#pragma once

// Which stored rows an erasure takes. A row that passes its test in a retained version or change takes with it all
// rows of its key. A remnant is a stored row that nothing can read any more, and one that passes goes alone.

#include <optional>

#include "columnar/rows/row_set.h"
#include "table/erase/held_files.h"
#include "table/erase/row_test.h"

namespace moulin::table {

/// Only reads. For one thread, and while `snapshot` lives.
class ErasedRows {
 public:
  ErasedRows(const Lake& lake, catalog::Reader& snapshot, const Table& table, const RowTest& test);

  /// Takes all remnants too, whatever their values.
  void AddAllRemnants();

  /// With its archived snapshots.
  const Table& GetTable() const { return *table_; }
  const std::vector<HeldFile>& Held() const { return held_; }
  const PositionsByFile& InFiles() const { return positions_; }

  /// Absent without a key.
  const std::optional<columnar::RowSet>& Keys() const { return keys_; }
  /// All that they have ever been, in the table's present columns, without the remnants. A row may repeat.
  const columnar::RowBuffer& Versions() const { return versions_; }
  /// How many are rows of the table's present version.
  int64_t Present() const { return present_; }
  /// How many rows of files go.
  int64_t Stored() const;

  /// The rows of the present version that stay.
  columnar::RowPieces Others(const columnar::Fields& columns) const;
  /// The distinct values that they have had in these columns, and that none of the others has.
  columnar::RowBuffer OwnValues(const columnar::Fields& columns) const;

 private:
  class Search;

  /// The rows of the present version that go, or those that stay.
  std::vector<columnar::ScanPart> PresentRows(const columnar::Fields& columns, bool erased) const;
  void TakeRowsOfKeys();
  void CollectVersions(catalog::Reader& snapshot);

  const Lake& lake_;
  TablePtr table_;
  std::vector<HeldFile> held_;
  PositionsByFile remnants_;
  PositionsByFile positions_;
  std::optional<columnar::RowSet> keys_;
  columnar::RowBuffer versions_;
  int64_t present_ = 0;
};

}  // namespace moulin::table
