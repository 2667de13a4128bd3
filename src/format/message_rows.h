#pragma once

// The rows of messages that are plain rows, among which a tombstone deletes the row of its key.

#include <memory>

#include "format/json/json_rows.h"

namespace moulin::format {

std::unique_ptr<JsonRows> NewJsonMessageRows(const Input& input, const ColumnMap* columns, const Here& here);

/// Nothing of the dialect is detected, as one message is too little to judge by and must not depend on the others.
std::unique_ptr<JsonRows> NewCsvMessageRows(const Input& input, const ColumnMap* columns, const Here& here);

}  // namespace moulin::format
