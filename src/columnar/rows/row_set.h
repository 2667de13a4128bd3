#pragma once

#include <memory>
#include <vector>

#include "columnar/rows/filtered_source.h"

namespace moulin::columnar {

/// Distinct rows, held in memory to be found again. NULL equals NULL. Copies share them, and are safe on any thread.
class RowSet {
 public:
  /// `rows` have at least one column, and may repeat.
  RowSet(Engine& engine, const RowBuffer& rows);

  /// In the order in which they first came.
  const RowBuffer& Rows() const;
  /// Passes the rows whose leading columns are in the set, or if not `inside` those whose are not.
  RowPredicate Has(bool inside = true) const;
  /// The rows that are not among `others`, which have the same columns.
  RowBuffer Except(Engine& engine, const RowPieces& others) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace moulin::columnar
