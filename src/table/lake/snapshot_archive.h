#pragma once

// Every commit writes a store's metadata anew, with all its snapshots. So that this does not grow with the retained
// versions, the base store's older snapshots move to shelves: files that never change, which a property lists. To other
// engines those snapshots have expired.

#include "table/lake/lake.h"

namespace moulin::table {

/// The names of the shelves, with commas between them.
inline constexpr const char* kShelvesProperty = "moulin.shelves.files";
inline constexpr const char* kFollowerProperty = "moulin.shelves.end-before";

/// The table with every retained snapshot in its base store's metadata. Only for reading.
Table WithShelvedSnapshots(const Lake& lake, Table table);

/// Oldest first. None once another engine has expired the snapshot that follows them, and so may have deleted their
/// files.
std::vector<std::string> ShelvesOf(const iceberg::TableMetadata& store);

/// The index of the first snapshot that is newer than all shelved ones. Those before it are there for their tags.
size_t FirstUnshelved(const iceberg::TableMetadata& base);

MetadataPtr ReadShelf(const Lake& lake, const std::string& url);

}  // namespace moulin::table
