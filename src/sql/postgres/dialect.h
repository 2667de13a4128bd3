#pragma once

#include <string>

namespace moulin::sql {

/// One statement of a PostgreSQL client, as a Session takes it.
///
/// PostgreSQL's own functions, such as `current_setting`, `ANY('{a,b}')` and `'\x00ff'::bytea` work in any query or
/// write. A query that reads PostgreSQL's catalog also gets PostgreSQL's operators, casts and names of columns. All
/// else keeps its meaning, and text that is stored, as a view's is, stays as it is. What does not parse is left for the
/// session to report. Throws InputError if it could stop other sessions than it means to.
std::string FromPostgres(const std::string& sql);

}  // namespace moulin::sql
