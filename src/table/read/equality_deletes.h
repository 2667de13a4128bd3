#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "columnar/keys.h"
#include "table/read/files.h"

namespace moulin::table {

/// Equality delete files that have the same scope and the same delete columns. The first data file that needs them
/// brings all their keys into memory. Safe on any thread, once the files have been added.
class EqualityDeletes {
 public:
  /// `base` must outlive this. Throws CorruptError unless one of its schemas has `ids` as delete columns.
  EqualityDeletes(const Lake& lake, const iceberg::TableMetadata& base, const std::vector<FieldId>& ids);

  void Add(FilePtr file, int64_t sequence_number);

  /// The files that are newer than a data file, and whose bounds leave room for one of its rows.
  Files Reaching(const iceberg::DataFile& data, int64_t sequence_number) const;
  /// Null if they delete none of its rows.
  PositionsPtr DeadRows(const iceberg::DataFile& data, int64_t sequence_number) const;

 private:
  /// Appends the keys in a batch that starts with `columns_`.
  void AppendKeys(duckdb::DataChunk& batch, columnar::Keys& keys) const;
  void Load() const;

  const Lake& lake_;
  const iceberg::TableMetadata& base_;
  /// The delete columns, inside the structs that hold them, and alone.
  columnar::Fields columns_;
  columnar::Fields leaves_;
  std::vector<std::pair<FilePtr, int64_t>> files_;

  mutable std::mutex loading_;
  mutable columnar::Keys keys_;
  mutable std::unique_ptr<columnar::KeyIndex> index_;
  /// By a key's number, the highest sequence number that deletes it.
  mutable std::vector<int64_t> deleted_at_;
};

}  // namespace moulin::table
