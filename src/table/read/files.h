#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "columnar/rows/row_source.h"
#include "table/lake/lake.h"

namespace moulin::table {

/// Points into a cached manifest, and keeps it alive.
using FilePtr = std::shared_ptr<const iceberg::DataFile>;
using Files = std::vector<FilePtr>;

using PositionsPtr = std::shared_ptr<const columnar::Positions>;
/// By the path of a data file.
using PositionsByFile = std::map<std::string, PositionsPtr>;

/// The manifest list of a snapshot, which may be null.
std::string ManifestListOf(const iceberg::SnapshotPtr& snapshot);
/// The list of the tombstone files that go with a base snapshot. Empty if there are none.
std::string TombstoneListOf(const iceberg::SnapshotPtr& snapshot);

/// The live data or delete files under a manifest list, oldest first. Only manifests that were written after
/// `after_sequence` are read.
Files LiveFiles(const Lake& lake, const std::string& manifest_list,
                iceberg::ManifestContent content = iceberg::ManifestContent::kData, int64_t after_sequence = -1);

/// The transactions that a file of the change store or the binlog holds rows of.
struct TxnRange {
  TxnId first;
  TxnId last;
};
TxnRange TransactionsIn(const iceberg::DataFile& file);

/// The files of the change store or the binlog with rows of transactions in (after, through], in the order of their
/// rows within any one bucket.
Files LogFiles(const Lake& lake, const Table& table, Store store, TxnId after, TxnId through);

/// Which of how many buckets a file belongs to.
struct Bucket {
  int32_t count = 1;
  int32_t number = 0;
};
Bucket BucketOf(const Table& table, Store store, const iceberg::DataFile& file);

/// Whether the change store's spec of this id puts rows together as the base store's present one does.
bool PartitionsAsBase(const Table& table, int change_spec);

/// A data file of a base store that any engine may have written. What the file lacks, field ids or the columns that it
/// is partitioned by, comes from the store's metadata.
columnar::RowSourcePtr DataSource(const Lake& lake, const iceberg::TableMetadata& base, const iceberg::DataFile& file);

/// The position and equality deletes of one base snapshot. Safe on any thread.
class DeleteIndex {
 public:
  /// Of `table`, only the base store's schemas, partition specs and properties are used.
  DeleteIndex(const Lake& lake, const Table& table, const iceberg::SnapshotPtr& snapshot);

  const Files& All() const;
  /// The position delete files that are not in the cache.
  std::vector<columnar::ScanPart> Unread() const;
  /// Of one of the snapshot's data files. Null if it has no dead rows.
  PositionsPtr DeadRows(const iceberg::DataFile& data) const;
  /// The same for each of `data`, on all threads if there are many delete files.
  std::vector<PositionsPtr> DeadRows(const Files& data) const;
  /// The delete files that apply to none of these data files.
  Files UnusedBy(const Files& data) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

std::shared_ptr<const PositionsByFile> ReadPositionDeletes(const Lake& lake, const iceberg::DataFile& deletes);

/// The columns of a position delete file.
const columnar::Fields& DeleteColumns();

/// Either may be null.
PositionsPtr Union(const PositionsPtr& a, const PositionsPtr& b);

}  // namespace moulin::table
