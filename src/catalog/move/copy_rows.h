#pragma once

#include <string>

#include "catalog/connection.h"

namespace moulin::catalog {

/// " FROM table" and a condition: its rows that a catalog without a lake does not have.
std::string RowsOf(const std::string& table);

/// Copies those rows of every table. Both connections are in transactions.
void CopyRows(Connection& source, bool source_is_postgres, Connection& target);

}  // namespace moulin::catalog
