#pragma once

#include "columnar/duckdb_fwd.h"
#include "storage/object_store.h"

namespace duckdb {
struct OpenFileInfo;
}

namespace moulin::columnar {

/// Lets DuckDB's Parquet reader read an object that is open already, of any store and under any credentials.
void RegisterObjectFileSystem(duckdb::DuckDB& database);

/// The file under which DuckDB finds `object`, which must outlive its readers. No path in SQL leads to it.
duckdb::OpenFileInfo DuckDbFile(storage::ObjectReader& object);

}  // namespace moulin::columnar
