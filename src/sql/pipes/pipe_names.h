#pragma once

// A pipe keeps its SQL as text, so what that text names must keep its name.

#include <string>

#include "table/commit/transaction.h"

namespace moulin::sql {

/// Throws InputError if a pipe's SQL names this table or view, even by way of a view.
void CheckMayRename(table::Transaction& transaction, const catalog::Name& name);

/// Throws InputError if a pipe's SQL may name this column, or if a pipe makes the keys of messages with it.
void CheckMayRenameColumn(table::Transaction& transaction, const table::Table& table, const std::string& column);

}  // namespace moulin::sql
