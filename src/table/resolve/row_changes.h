#pragma once

// What has changed in any table since some moment. It is told from the table's own history, so it needs no binlog.

#include <optional>

#include "table/read/table_view.h"

namespace moulin::table {

/// Tells a table's rows at one moment from those at another. Maintenance does not change it.
struct RowsVersion {
  TxnId txn;
  /// Only without a key, as other engines write such a table with no transaction of ours: as RowsSnapshotOf.
  SnapshotId snapshot;

  bool operator==(const RowsVersion&) const = default;
};

RowsVersion VersionOfRows(const Table& table);

/// When the first change after `version` was made, or a later time if that is forgotten. Absent if there is none.
std::optional<Millis> FirstChangeAfter(catalog::Reader& snapshot, const Table& table, const RowsVersion& version);

/// The rows that went and those that came. A row may be among both.
struct RowChanges {
  std::vector<columnar::ScanPart> removed;
  std::vector<columnar::ScanPart> added;
  /// About how many rows of the table that concerns.
  int64_t rows = 0;
};

/// From `version` to the table as it is given, with at least these of its present columns. Absent if the history that
/// it takes has expired. If more than `most_rows` have changed, it may give only their number.
std::optional<RowChanges> ChangesSince(const Lake& lake, catalog::Reader& snapshot, const TablePtr& table,
                                       const RowsVersion& version, const columnar::Fields& columns, int64_t most_rows);

}  // namespace moulin::table
