#pragma once

#include <duckdb.hpp>
#include <functional>
#include <memory>
#include <set>
#include <string>

#include "columnar/rows/value_filter.h"
#include "load/copy.h"
#include "sql/exchange/listing.h"
#include "stream/consume.h"
#include "table/resolve/scan_plan.h"

namespace moulin::sql {

/// Anything of ours that DuckDB can scan: a table, a version, a stream, a listing. Immutable.
struct Relation {
  std::string name;
  columnar::Fields columns;
  std::set<FieldId> json;
  int64_t estimated_rows = 0;
  /// Called when a scan starts, with the filters that are known by then. The scan applies the projection.
  std::function<table::ScanPlan(const columnar::Projection&)> plan;

  /// Set for a stream.
  std::shared_ptr<const stream::StreamRead> read;
  /// How many of the last columns are not in `*`.
  size_t hidden = 0;
  /// Columns that have had no value and so have no type, which suits whatever a query does with them.
  std::set<FieldId> untyped;
  /// Set for a table as it is now.
  table::TablePtr table;
  /// A scan applies these besides DuckDB's.
  columnar::ValueFilters filters;

  duckdb::LogicalType TypeOf(const iceberg::Field& column) const;
};

using RelationPtr = std::shared_ptr<const Relation>;

/// Of the columns that describe a source.
Relation RelationOfSource(std::string name, const format::LoadTarget& source,
                          std::function<table::ScanPlan(const columnar::Projection&)> plan, int64_t estimated_rows);
/// `rows` is called when a scan starts.
RelationPtr RelationOfRows(columnar::Engine& engine, std::string name, const format::LoadTarget& columns,
                           std::function<columnar::RowBuffer()> rows);
RelationPtr RelationOfRows(columnar::Engine& engine, std::string name, const load::SourceRows& source);
RelationPtr RelationOf(columnar::Engine& engine, std::string name, const Listing& listing);

}  // namespace moulin::sql
