#pragma once

#include <duckdb.hpp>

namespace moulin::sql {

/// Adds what the result of FromPostgres calls: the table function `lake_pg_catalog`, the scalar function
/// `lake_pg_call`, and the types of types.h. They show only what the session's user may see. For every session, it also
/// makes `current_user` that user, and calls RegisterArrayCast.
void RegisterPostgresCatalog(duckdb::DatabaseInstance& database);

}  // namespace moulin::sql
