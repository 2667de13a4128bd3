#pragma once

// The module "parquet", on Arrow's Parquet library, which decodes what DuckDB's does not.

#include "storage/object_store.h"

/// Writes one row group of `file` to `out` as a Parquet file with the same columns and values, in plain encoding and
/// without compression, and finishes it. Throws what the two throw, and another exception if the file is damaged.
extern "C" void MoulinRewriteRowGroup(moulin::storage::ObjectReader& file, int group,
                                      moulin::storage::ObjectWriter& out);
