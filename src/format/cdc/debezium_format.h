#pragma once

#include <memory>

#include "format/json/json_rows.h"

namespace moulin::format {

/// Whether an object is a row into which Debezium has flattened a change.
bool IsFlattened(const std::vector<Member>& members);

std::unique_ptr<JsonRows> NewDebeziumRows(const Input& input, const ColumnMap* columns, const Here& here);

}  // namespace moulin::format
