#pragma once

// A pipe keeps its SQL as text, so what that text names must keep its name.

#include <string>
#include <vector>

#include "table/commit/transaction.h"

namespace moulin::sql {

/// The names that stand for tables, views and streams in `sql`, without their `$` parts, once for each mention. It is
/// told without binding, which a blocked pipe's SQL may fail, so a common table expression counts too.
std::vector<catalog::Name> RelationsNamedIn(const std::string& sql, const std::string& database);

/// The same, with those that its views name.
std::vector<catalog::Name> RelationsReachedBy(table::Transaction& transaction, const std::string& sql,
                                              const std::string& database);

/// Throws InputError if a pipe's SQL names this table or view, even by way of a view.
void CheckMayRename(table::Transaction& transaction, const catalog::Name& name);

/// Throws InputError if a pipe's SQL may name this column, or if a pipe makes the keys of messages with it.
void CheckMayRenameColumn(table::Transaction& transaction, const table::Table& table, const std::string& column);

}  // namespace moulin::sql
