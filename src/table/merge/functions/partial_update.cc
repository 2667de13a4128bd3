#include <set>

#include "common/error.h"
#include "table/merge/merge_function.h"

namespace moulin::table {
namespace {

/// A NULL leaves the stored value. The columns of a sequence group move together, NULLs included, when its ordering
/// column is given and is not below the stored one.
class PartialUpdate final : public MergeFunction {
 public:
  PartialUpdate(const MergeRules& rules, const columnar::Fields& columns) {
    std::set<size_t> grouped;
    for (const auto& [order, members] : rules.groups) {
      Group group{columnar::IndexOf(columns, order)};
      std::set<FieldId> ids(members.begin(), members.end());
      ids.insert(order);
      for (const FieldId id : ids) {
        const size_t column = columnar::IndexOf(columns, id);
        if (column == columns.size()) continue;
        if (!grouped.insert(column).second) {
          throw InputError("'{}' is in two sequence groups; a column can be in one", columns[column].name);
        }
        if (columns[column].required) {
          throw InputError("'{}' is in a sequence group, which a write may skip, so it cannot be NOT NULL",
                           columns[column].name);
        }
        group.columns.push_back(column);
      }
      groups_.push_back(std::move(group));
    }
    for (size_t column = 0; column < columns.size(); ++column) {
      if (!grouped.contains(column)) ungrouped_.push_back(column);
    }
  }

  bool Merge(Cells& cells, MergedRow& row, CellId incoming) const override {
    if (!row.exists) row.Take(cells.Null());
    for (const size_t column : ungrouped_) {
      if (!cells.IsNull(column, incoming)) row.cells[column] = incoming;
    }
    for (const Group& group : groups_) {
      const CellId stored = row.cells[group.order];
      const CellId order = std::ranges::count(row.unchanged, group.order) > 0 ? stored : incoming;
      if (cells.IsNull(group.order, order) || cells.Compare(group.order, order, stored) < 0) continue;
      for (const size_t column : group.columns) row.cells[column] = incoming;
    }
    return true;
  }

 private:
  struct Group {
    size_t order;
    std::vector<size_t> columns;
  };

  std::vector<Group> groups_;
  std::vector<size_t> ungrouped_;
};

const bool kPartialUpdateRegistered = RegisterMergeFunction<PartialUpdate>("partial-update");

}  // namespace
}  // namespace moulin::table
