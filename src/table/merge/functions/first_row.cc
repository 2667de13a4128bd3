#include "common/error.h"
#include "table/merge/merge_function.h"

namespace moulin::table {
namespace {

/// The first write of a key stays until the key is deleted.
class FirstRow final : public MergeFunction {
 public:
  FirstRow(const MergeRules& rules, const columnar::Fields& /*columns*/) {
    if (!rules.sequence.empty()) {
      throw InputError("first-row keeps the first write, so it takes no sequence.field; use replace, or leave it out");
    }
  }

  bool Merge(Cells& /*cells*/, MergedRow& row, CellId incoming) const override {
    if (!row.exists) row.Take(incoming);
    return !row.exists;
  }

  bool PicksWholeRows() const override { return true; }
};

const bool kFirstRowRegistered = RegisterMergeFunction<FirstRow>("first-row");

}  // namespace
}  // namespace moulin::table
