#pragma once

#include <string>
#include <vector>

#include "catalog/connection.h"

namespace moulin::catalog {

/// " FROM table" and a condition: its rows that a catalog without a lake does not have.
std::string RowsOf(const std::string& table);

/// `rows` have all of the table's columns.
void InsertRows(Connection& target, const std::string& table, const std::vector<Row>& rows);

/// Copies those rows of every table. Both connections are in transactions.
void CopyRows(Connection& source, bool source_is_postgres, Connection& target);

}  // namespace moulin::catalog
