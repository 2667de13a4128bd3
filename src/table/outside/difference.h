#pragma once

#include <string>
#include <utility>
#include <vector>

#include "columnar/rows/row_source.h"
#include "table/read/files.h"

namespace moulin::table {

/// Rows of data files, by position.
using FilePositions = std::vector<std::pair<FilePtr, PositionsPtr>>;

/// What a snapshot that another engine wrote does to the one that it follows.
struct Difference {
  MetadataPtr store;
  /// Data and delete files.
  Files added;
  Files removed;
  /// The rows that come to life, and those that end.
  FilePositions born;
  FilePositions dead;
  /// Equality deletes on exactly the primary key. Of the older rows that they end, `dead` need list none.
  Files deleted_keys;
  /// The new snapshot's manifest list, and the manifests that came with it.
  std::vector<std::string> metadata;

  bool RemovesDataFiles() const;
  bool HasEqualityDeletes() const;
  /// The rows of new files that never come to life.
  FilePositions Unborn() const;
  /// Those, and the rows that are newly dead in files that stay.
  FilePositions DeadInKept() const;
};

/// Either snapshot may be null. `store` has the columns of both, and `key` is the table's. Throws InputError if a new
/// file is not Parquet, or is outside the store's folder; no such file is opened.
Difference DifferenceOf(const Lake& lake, const iceberg::TableMetadata& store, const std::vector<FieldId>& key,
                        const iceberg::SnapshotPtr& before, const iceberg::SnapshotPtr& after);

/// The manifest list of `after`, and those of its manifests that `before` lacks. Throws as DifferenceOf does.
std::vector<std::string> NewMetadata(const Lake& lake, const iceberg::TableMetadata& store,
                                     const iceberg::SnapshotPtr& before, const iceberg::SnapshotPtr& after);

int64_t CountRows(const FilePositions& rows);

columnar::RowBuffer ReadRows(const Lake& lake, const iceberg::TableMetadata& store, const FilePositions& rows,
                             const columnar::Fields& columns);

struct ChangedRows {
  columnar::RowBuffer removed;
  columnar::RowBuffer added;
};

/// The rows that end and begin, with `columns`. Those that a rewritten file only carries over are left out.
ChangedRows RowsChangedBy(const Lake& lake, const Difference& difference, const columnar::Fields& columns);

inline bool IsData(const FilePtr& file) { return file->content == iceberg::FileContent::kData; }

}  // namespace moulin::table
