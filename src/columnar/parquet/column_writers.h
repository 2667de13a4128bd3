#pragma once

#include <memory>

#include "iceberg/schema.h"

namespace duckdb {
class ColumnWriter;
class ParquetWriter;
}  // namespace duckdb

namespace moulin::columnar {

/// DuckDB's encoder for a top-level column, set up as Iceberg maps types to Parquet. DuckDB's own file writer makes
/// every column optional and has no fixed-length binary, which is why we put its column writers together ourselves.
std::unique_ptr<duckdb::ColumnWriter> NewColumnWriter(duckdb::ParquetWriter& sink, const iceberg::Field& field);

}  // namespace moulin::columnar
