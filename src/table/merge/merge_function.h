#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "columnar/types.h"
#include "table/merge/cells.h"
#include "table/merge/merge_rules.h"

namespace moulin::table {

/// A key's row while its changes are applied.
struct MergedRow {
  bool exists = false;
  /// One for each column. Meaningless unless the row exists.
  std::vector<CellId> cells;
  /// The columns that the change being applied leaves unchanged. It is NULL in them, and the stored values are put
  /// back afterwards.
  std::span<const size_t> unchanged;

  /// Makes this the appended row `row`, whole.
  void Take(CellId row) { std::ranges::fill(cells, row); }
};

/// Decides what a write does to its key's row. Deletes, UPDATE and the sequence field are handled before it is asked.
/// It is made for some of a table's columns, which include the key and every column that MergeRules orders by.
class MergeFunction {
 public:
  virtual ~MergeFunction() = default;

  /// Applies the appended row `incoming` to `row`. Returns false if the write has no effect and so is no update, which
  /// it may not do when the row does not exist yet.
  virtual bool Merge(Cells& cells, MergedRow& row, CellId incoming) const = 0;

  /// Takes the values of the appended row `old` back from `row`, which exists. Only asked if MergeRules::Retracts.
  virtual void Retract(Cells& /*cells*/, MergedRow& /*row*/, CellId /*old*/) const {}

  /// True if Merge only ever calls Take, or does nothing, without looking at a value. Then merge-on-read need not load
  /// the rows: it leaves them in their files.
  virtual bool PicksWholeRows() const { return false; }
};

/// Throws InputError if the rules do not suit the columns.
using MergeFunctionFactory =
    std::function<std::unique_ptr<MergeFunction>(const MergeRules& rules, const columnar::Fields& columns)>;

/// Each file in functions/ calls this to initialize a constant. Returns true.
bool RegisterMergeFunction(const std::string& name, MergeFunctionFactory factory);

template <typename Function>
bool RegisterMergeFunction(const std::string& name) {
  return RegisterMergeFunction(name, [](const MergeRules& rules, const columnar::Fields& columns) {
    return std::make_unique<Function>(rules, columns);
  });
}

std::vector<std::string> MergeFunctionNames();
std::unique_ptr<MergeFunction> NewMergeFunction(const MergeRules& rules, const columnar::Fields& columns);

}  // namespace moulin::table
