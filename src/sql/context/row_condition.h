#pragma once

#include <string>

#include "sql/context/context.h"
#include "table/erase/row_test.h"

namespace moulin::sql {

/// A WHERE clause as a test of a table's rows, in which that has the name `alias`. The test runs in the context's
/// transaction, which its subqueries read. Throws InputError if it does not bind.
table::RowTest TestOfCondition(Context& context, const std::string& condition, const std::string& alias,
                               const table::Table& table);

}  // namespace moulin::sql
