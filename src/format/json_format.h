#pragma once

#include <memory>

#include "format/json/json_rows.h"

namespace moulin::format {

/// Each record is a row as it stands, unless Debezium has flattened a change into it.
std::unique_ptr<JsonRows> NewPlainRows(const Input& input, const ColumnMap* columns, const Here& here);

}  // namespace moulin::format
