#pragma once

#include <vector>

#include "table/commit/manifest_edit.h"

namespace moulin::table {

/// The rows that have died in a rewrite's old files since it was planned, found again in its new files: by key, or by
/// the whole row in a table without one. For one thread.
class CarriedDeletes {
 public:
  /// All three must outlive this.
  CarriedDeletes(const Lake& lake, const Table& planned, const FileChanges& changes);

  /// Carries over what has died between the last call and `now`. Returns whether anything had. Throws ConflictError if
  /// the new files cannot stand for the old ones any more.
  bool CatchUp(const Table& now);

  /// The new files that have dead rows.
  std::vector<std::pair<FilePtr, PositionsPtr>> Dead() const;

 private:
  struct File {
    FilePtr file;
    PositionsPtr dead;
  };

  void CheckStillFits(const Table& now) const;
  void Find(const columnar::RowBuffer& rows, const std::vector<File*>& candidates);

  const Lake& lake_;
  const Table& planned_;
  const FileChanges& changes_;
  /// What tells rows apart.
  columnar::Fields identity_;
  std::vector<File> old_;
  std::vector<File> new_;
};

}  // namespace moulin::table
