#pragma once

#include <string>

namespace moulin::catalog {

/// Moves the catalog of the lake in `folder`, an absolute path, to the PostgreSQL database at `url`, and returns that
/// URL as it may be shown. Throws InputError if the database holds a lake or any Iceberg tables.
///
/// At no moment can both be used. If it is cut short, either the folder's lake goes on as it was, or both refuse use
/// until it is called again.
std::string MoveToPostgres(const std::string& folder, const std::string& url);

}  // namespace moulin::catalog
