#pragma once

#include <string>
#include <vector>

#include "table/commit/pending_commit.h"
#include "table/read/table_view.h"

namespace moulin::table {

/// Gives a definition without a key one. Throws InputError if it cannot have it.
void AddPrimaryKey(Definition& definition, const std::vector<std::string>& key);

/// Follows the redefinition of `keyless` with a key: writes its live rows anew, in buckets and without delete files.
/// Throws InputError if a key is NULL or repeats.
void BucketRows(PendingCommit& commit, const Table& keyless);

/// The values of a key that is in several rows, as "1, 'a'". Absent if there is none.
std::optional<std::string> FindRepeatedKey(columnar::Engine& engine, columnar::RowBuffer keys);

}  // namespace moulin::table
