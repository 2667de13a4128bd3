#pragma once

#include "iceberg/json/json_reader.h"
#include "table/lake/metrics.h"
#include "table/lake/table.h"

namespace moulin::server::rest {

// Iceberg's reports as ours. They throw CorruptError for a malformed one.

table::Report ReadScanReport(const iceberg::JsonValue& report, const table::Table& table);
table::Report ReadCommitReport(const iceberg::JsonValue& report);

}  // namespace moulin::server::rest
