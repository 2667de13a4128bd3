#pragma once

// Every file that any snapshot of a table lists, the archived and the tagged ones too.

#include <vector>

#include "table/read/files.h"

namespace moulin::table {

struct HeldFile {
  FilePtr file;
  Store store = Store::kBase;
  bool has_tombstones = false;
  /// The oldest snapshot that lists it.
  iceberg::SnapshotPtr first;
  /// Whether that snapshot wrote its rows, so that none of them can be dead there.
  bool is_fresh = false;

  bool HasPositions() const { return file->content == iceberg::FileContent::kPositionDeletes; }
  bool HasBaseRows() const {
    return store == Store::kBase && !has_tombstones && file->content == iceberg::FileContent::kData;
  }
};

/// Each once. `table` has its archived snapshots.
std::vector<HeldFile> HeldFiles(const Lake& lake, const Table& table);

/// The data and delete files that these snapshots of the base store list.
std::vector<HeldFile> HeldBaseFiles(const Lake& lake, const std::vector<iceberg::SnapshotPtr>& snapshots);

columnar::RowSourcePtr SourceOf(const Lake& lake, const Table& table, const HeldFile& held);

/// The columns that a store had at one of its snapshots.
const columnar::Fields& ColumnsAt(const iceberg::TableMetadata& store, const iceberg::Snapshot& snapshot);

}  // namespace moulin::table
