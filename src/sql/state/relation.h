#pragma once

#include <duckdb.hpp>
#include <functional>
#include <memory>
#include <set>
#include <string>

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

  duckdb::LogicalType TypeOf(const iceberg::Field& column) const;
};

using RelationPtr = std::shared_ptr<const Relation>;

/// `rows` is called when a scan starts.
RelationPtr RelationOfRows(columnar::Engine& engine, std::string name, columnar::Fields columns, std::set<FieldId> json,
                           std::function<columnar::RowBuffer()> rows);
RelationPtr RelationOfRows(columnar::Engine& engine, std::string name, const load::SourceRows& source);
RelationPtr RelationOf(columnar::Engine& engine, std::string name, const Listing& listing);

}  // namespace moulin::sql
