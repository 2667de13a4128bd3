#pragma once

// Commits that other engines make through the REST catalog. None is stored as it comes: its changes of definition are
// checked as ALTER TABLE's are, and its snapshot is written again as a transaction of ours, under the same id.

#include <functional>
#include <optional>
#include <vector>

#include "iceberg/json/json_reader.h"
#include "table/lake/lake.h"
#include "table/outside/effects.h"

namespace moulin::table {

struct OutsideCommit {
  /// Of a table that exists, or that the commit creates.
  catalog::Name table;
  Store store = Store::kBase;
  /// As iceberg/json/table_update.h takes them.
  std::vector<iceberg::JsonValue> requirements;
  std::vector<iceberg::JsonValue> updates;
  /// Metadata that the writer was shown, or null. A commit that starts from this is not stale for what Moulin itself
  /// has committed since, unless that wrote one of the same rows.
  MetadataPtr shown;
  /// The same holds for a commit that starts from any snapshot, if its writer would not try again, or only by
  /// running its whole statement again.
  bool only_try = false;
  /// The table that its writer was allowed to change, as the name may pass to another meanwhile. Absent for a new one.
  std::optional<ObjectId> id;
  /// May be null. It is called before anything is written, and throws to forbid the commit.
  std::function<void(const RowEffects&)> check;
};

/// Commits all or none, and returns the tables as they then are. Throws ConflictError if one is stale, InputError if
/// one cannot be taken, and CorruptError if it or one of its files cannot be read.
std::vector<Table> CommitOutside(const Lake& lake, const std::vector<OutsideCommit>& commits);

/// The table that `proposed` describes, in memory only. It keeps a location and UUID that an earlier call gave it.
Table StagedTable(const Lake& lake, const catalog::Name& name, const iceberg::TableMetadata& proposed);

/// Commits a staged table. Throws ConflictError if its name has been taken, or its database dropped.
Table StoreNewTable(const Lake& lake, Table table);

}  // namespace moulin::table
