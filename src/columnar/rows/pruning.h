#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "columnar/rows/row_source.h"
#include "iceberg/manifest.h"

namespace duckdb {
class Expression;
}

namespace moulin::columnar {

/// Whether it is `column IS [NOT] NULL`, which DuckDB offers a scan only as a general expression.
bool IsNullTest(const duckdb::Expression& expression);

/// A superset of the values of one primitive column that a filter passes, or that a file holds.
struct ValueSet {
  /// Both ends are included. An end that is NULL is open.
  struct Range {
    iceberg::Literal lower;
    iceberg::Literal upper;
  };

  std::vector<Range> ranges = {{}};
  bool null = true;
  /// If set, the only values besides NULL that it can have, in order.
  std::shared_ptr<const std::vector<iceberg::Literal>> points;

  bool Meets(const ValueSet& other) const;
};

/// `type` is primitive.
ValueSet ValuesPassing(const duckdb::TableFilter& filter, const iceberg::Type& type);

/// What a file's manifest entry says of a column.
ValueSet ValuesIn(const iceberg::DataFile& file, const iceberg::Field& column);

/// Decides from partition values and bounds alone which files can hold no row that passes a projection's filters.
class FilePruner {
 public:
  explicit FilePruner(const Projection& projection);

  bool MayMatch(const iceberg::PartitionSpec& spec, const iceberg::DataFile& file) const;
  /// Whether a matching row could get this value for the partition field.
  bool MayMatch(const iceberg::PartitionField& field, const iceberg::Literal& value) const;
  /// Whether the column's filter lists the values that pass.
  bool WantsOnlyPoints(FieldId column) const;

 private:
  struct Wanted {
    iceberg::Field column;
    ValueSet values;
  };
  std::map<FieldId, Wanted> wanted_;
};

}  // namespace moulin::columnar
