#pragma once

#include <compare>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "columnar/keys.h"
#include "columnar/types.h"
#include "iceberg/literal.h"

namespace moulin::table {

/// Names one value in a column of Cells.
using CellId = uint32_t;

/// The values that a merge works on, by column. Merging moves only their numbers, and the values themselves are copied
/// once, column by column, at the end. The n-th row that was appended has cell n in every column. For one thread.
class Cells {
 public:
  /// Has room for `rows` rows.
  Cells(columnar::Fields columns, size_t rows);
  ~Cells();

  /// Adds the leading columns of `batch`.
  void Append(duckdb::DataChunk& batch);
  /// The number of rows appended so far.
  CellId Size() const { return size_; }

  /// A cell that is NULL in every column.
  CellId Null() const { return capacity_; }
  bool IsNull(size_t column, CellId cell) const;
  /// NULL is least. Only for appended cells, once all have been.
  std::strong_ordering Compare(size_t column, CellId a, CellId b);
  /// For any cells.
  bool Equal(size_t column, CellId a, CellId b);

  /// The value of a cell that is not NULL, in a primitive column.
  iceberg::Literal Value(size_t column, CellId cell) const;
  /// A new cell with a computed value, which fits the column's type.
  CellId Add(size_t column, iceberg::Literal value);
  /// The value of `cell`, to be changed in place. Points `cell` at a copy if anything else may refer to it.
  iceberg::Literal& Change(size_t column, CellId& cell);
  /// Declares that all cells so far are referred to elsewhere.
  void Freeze();

  /// Copies at most a batch of cells into a new flat vector.
  void Gather(size_t column, std::span<const CellId> cells, duckdb::Vector& out) const;

 private:
  struct Computed {
    std::deque<iceberg::Literal> values;
    size_t frozen = 0;
  };

  columnar::Fields columns_;
  CellId capacity_;
  CellId size_ = 0;
  std::unique_ptr<duckdb::DataChunk> rows_;
  std::vector<Computed> computed_;
  std::vector<columnar::SortKeys> order_;
};

}  // namespace moulin::table
