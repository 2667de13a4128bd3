#pragma once

#include <duckdb.hpp>
#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>

namespace moulin::sql {

/// One of the lake's databases, as DuckDB's binder sees it: it looks names up in the statement's transaction.
duckdb::unique_ptr<duckdb::SchemaCatalogEntry> NewSchemaEntry(duckdb::Catalog& catalog, const std::string& name);

/// Throws for a statement that reached DuckDB's own DDL on the lake, which our statements stand in for.
[[noreturn]] void RefuseInLake(const std::string& what);

}  // namespace moulin::sql
