#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "columnar/rows/row_source.h"

namespace moulin::columnar {

/// The field ids of a column as a file or buffer stores it.
struct StoredColumn {
  std::optional<FieldId> id;
  std::shared_ptr<const duckdb::LogicalType> type;
  /// As DuckDB nests vectors: a struct's fields, a list's element, or a map's one struct of key and value.
  std::vector<StoredColumn> children;
  /// Of a column that is wanted: its value where the source lacks it, unless that is NULL.
  std::shared_ptr<const duckdb::Value> if_absent;
};

using Constants = std::map<FieldId, iceberg::Literal>;

StoredColumn ShapeOf(const iceberg::Field& field, const Constants& if_absent = {});

/// Turns batches as they are stored into batches of a projection: this is where schema evolution happens.
class Projector {
 public:
  /// If `source_filters`, the filters on columns that need no conversion are left to the source.
  /// A column that is not stored is NULL, or else has its value in `if_absent`.
  Projector(Engine& engine, const Projection& projection, std::vector<StoredColumn> stored, bool source_filters,
            const Constants& if_absent = {});
  ~Projector();

  /// The stored columns that Apply takes, in its order.
  const std::vector<size_t>& Needed() const { return needed_; }
  /// The filters left to the source, by index into Needed.
  const std::map<size_t, const duckdb::TableFilter*>& SourceFilters() const { return source_filters_; }

  /// Null if no row passes. Valid until the next call, and for as long as `input` is.
  duckdb::DataChunk* Apply(duckdb::DataChunk& input);

 private:
  struct Column;

  std::vector<StoredColumn> stored_;
  std::vector<Column> columns_;
  std::vector<size_t> needed_;
  std::map<size_t, const duckdb::TableFilter*> source_filters_;
  std::unique_ptr<duckdb::DataChunk> output_;
};

}  // namespace moulin::columnar
