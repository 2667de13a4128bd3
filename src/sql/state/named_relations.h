#pragma once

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

bool HasName(const std::vector<catalog::Name>& names, const catalog::Name& name);

}  // namespace moulin::sql
