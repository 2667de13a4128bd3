#pragma once

// Only source files include this, as it is slow to compile.

#include "catalog/json_encoding.h"
#include "table/lake/metrics.h"

namespace moulin::table {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Usage, scans, filters, lookups)

}  // namespace moulin::table
