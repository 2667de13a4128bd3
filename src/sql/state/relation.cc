#include "sql/state/relation.h"

namespace moulin::sql {

duckdb::LogicalType Relation::TypeOf(const iceberg::Field& column) const {
  return json.contains(column.id) ? duckdb::LogicalType::JSON() : columnar::ToDuckDb(column.type);
}

RelationPtr RelationOfRows(columnar::Engine& engine, std::string name, columnar::Fields columns, std::set<FieldId> json,
                           std::function<columnar::RowBuffer()> rows) {
  constexpr int64_t kGuessedRows = 1000;
  return std::make_shared<Relation>(std::move(name), std::move(columns), std::move(json), kGuessedRows,
                                    [&engine, rows = std::move(rows)](const columnar::Projection& /*projection*/) {
                                      table::ScanPlan plan;
                                      plan.Add({columnar::BufferSource(engine, rows())}, 0);
                                      return plan;
                                    });
}

RelationPtr RelationOfRows(columnar::Engine& engine, std::string name, const load::SourceRows& source) {
  const columnar::ScanPart part{columnar::BufferSource(engine, source.rows), source.mask};
  return std::make_shared<Relation>(std::move(name), source.columns.columns, source.columns.json, source.rows.Rows(),
                                    [part](const columnar::Projection& /*projection*/) {
                                      table::ScanPlan plan;
                                      plan.Add(part, 0);
                                      return plan;
                                    });
}

RelationPtr RelationOf(columnar::Engine& engine, std::string name, const Listing& listing) {
  return RelationOfRows(engine, std::move(name), listing.Columns(), {}, [rows = listing.Rows(engine)] { return rows; });
}

}  // namespace moulin::sql
