#pragma once

#include <duckdb.hpp>

#include "sql/state/relation.h"

namespace moulin::sql {

/// DuckDB asks the rows that UPDATE, DELETE and MERGE touch for their "row id columns". Ours are the row's id, and
/// then each of its columns again, so that a writer gets whole old rows without a second read.
inline constexpr duckdb::column_t kRowIdColumn = (1ULL << 63) + 1000;
duckdb::virtual_column_map_t VirtualColumns(const Relation& relation);

/// The parallel scan of any relation, with projections and filters pushed down. Its bind data comes from BindScan.
duckdb::TableFunction ScanFunction(const std::string& name = "lake_scan",
                                   const duckdb::vector<duckdb::LogicalType>& arguments = {});

/// Null unless `op` is a scan of one of our relations.
const Relation* ScannedBy(const duckdb::LogicalOperator& op);

/// Notes the scans of a plan in the statement's state, before the optimizer removes any whose rows are not needed.
void NoteScans(duckdb::ClientContext& context, const duckdb::LogicalOperator& plan);

/// `entry` is null for a table function.
duckdb::unique_ptr<duckdb::FunctionData> BindScan(duckdb::ClientContext& context, const RelationPtr& relation,
                                                  duckdb::TableCatalogEntry* entry);

}  // namespace moulin::sql
