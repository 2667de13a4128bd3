#pragma once

// Every commit writes a store's metadata anew, with all its snapshots. So that this does not grow with the retained
// versions, the base store's older snapshots move to archive files: files that never change, which a property lists. To
// other engines those snapshots have expired.

#include "table/lake/lake.h"

namespace moulin::table {

/// The names of the archive files, with commas between them.
inline constexpr const char* kArchiveFilesProperty = "moulin.shelves.files";
inline constexpr const char* kArchiveEndProperty = "moulin.shelves.end-before";

/// The table with every retained snapshot in its base store's metadata. Only for reading.
Table WithArchivedSnapshots(const Lake& lake, Table table);

/// Oldest first. None once another engine has expired the snapshot that follows them, and so may have deleted their
/// files.
std::vector<std::string> ArchiveFilesOf(const iceberg::TableMetadata& store);

/// The index of the first snapshot that is newer than all archived ones. Those before it are there for their tags.
size_t FirstUnarchived(const iceberg::TableMetadata& base);

MetadataPtr ReadArchiveFile(const Lake& lake, const std::string& url);

}  // namespace moulin::table
