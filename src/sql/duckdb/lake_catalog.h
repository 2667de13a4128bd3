#pragma once

#include <duckdb.hpp>

namespace moulin::sql {

/// Plugs the lake into DuckDB as a storage extension, with its functions, unless that has been done; and makes it the
/// connection's default database.
void AttachLake(duckdb::Connection& connection);

}  // namespace moulin::sql
