#pragma once

// Naming a table's versions, and going back to one.

#include "table/commit/transaction.h"

namespace moulin::table {

/// Names the table's present version, which then never expires. Other engines see an Iceberg tag.
void CreateTag(const Lake& lake, ObjectId table, const std::string& tag);

void DropTag(const Lake& lake, ObjectId table, const std::string& tag);

/// Stages an overwrite with the rows that the table had in `version`.
void RollBack(Transaction& transaction, const TableView& version);

}  // namespace moulin::table
