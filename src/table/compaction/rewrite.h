#pragma once

#include <string>

#include "table/commit/manifest_edit.h"

namespace moulin::table {

enum class RewriteKind : uint8_t {
  /// As much as self-optimizing's triggers call for.
  kDue,
  /// Files with dead rows, small files, and files in an old partitioning or out of the sort order.
  kMajor,
  kFull,
};

/// Why a rewrite of kind kDue has work, in words for the user, or nothing. It reads no data file.
std::string RewriteDue(const Lake& lake, const Table& table);

// The two halves of a rewrite. The first needs no catalog, so it can run on another machine, and takes no lock. It
// removes no files if there is nothing to do.
FileChanges WriteRewrite(const Lake& lake, NewFiles& files, const Table& table, RewriteKind kind);
/// The caller has held a snapshot of the catalog since it read `planned`. Rows that have died since then die in the new
/// files too. Throws ConflictError if the files are of no use any more, or while Rewrite is at work on the table.
void CommitRewrite(const Lake& lake, NewFiles& files, const Table& planned, FileChanges changes);

struct RewriteResult {
  int64_t files_removed = 0;
  int64_t files_added = 0;
};

/// Major and full optimizing: writes the live rows of base files anew, sorted, without position deletes and in the
/// present partitioning. It changes no answer, and gives the binlog no rows. Writers and folds go on meanwhile.
RewriteResult Rewrite(const Lake& lake, ObjectId table, RewriteKind kind);

}  // namespace moulin::table
