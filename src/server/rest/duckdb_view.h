#pragma once

// DuckDB's Iceberg extension does not take a table's current snapshot. It takes the last that is dated before its own
// transaction began, or reads an earlier metadata file if the log names one, and it tries a commit only once.

#include "catalog/reader.h"
#include "server/rest/shown.h"

namespace moulin::server::rest {

/// Changes what DuckDB is shown of a store, so that the snapshot that it takes has every commit from before its
/// statement began, and today's columns.
void ShowToDuckDb(const ShownStore& view, catalog::Reader& snapshot, Millis now, iceberg::TableMetadata& metadata);

/// On a local disk, DuckDB does not make the folder that it is told to write manifests in.
void MakeFolderForDuckDb(const table::Lake& lake, const iceberg::TableMetadata& store);

}  // namespace moulin::server::rest
