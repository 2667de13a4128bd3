#pragma once

// Another engine names files by their URLs, and the server then reads and deletes them with its own rights. So all that
// a commit names must be in the folder of the store that it writes. These throw InputError.

#include <string>

#include "table/lake/lake.h"

namespace moulin::table {

/// The folder that holds those of the tables that were created in a database.
std::string DatabaseFolder(const Lake& lake, const std::string& database);

/// Checks, without opening it, that `url` is in the store's folder, and that no symbolic link leads it out again.
void CheckInFolder(const Lake& lake, const std::string& url, const iceberg::TableMetadata& store);

/// The same for the statistics files that `proposed` has and `seen` lacks. The server opens none, but other engines
/// read and delete them.
void CheckNewStatistics(const Lake& lake, const iceberg::TableMetadata& seen, const iceberg::TableMetadata& proposed);

/// For a table that a commit creates, whose id and folder its writer has named. Neither may be another's, even a
/// purged table's whose files are still to be deleted.
void CheckFolderIsFree(const Lake& lake, catalog::Reader& snapshot, const Table& table);

/// Refuses a property that would have other engines write elsewhere.
void CheckNamesNoFolder(const std::string& property);

}  // namespace moulin::table
