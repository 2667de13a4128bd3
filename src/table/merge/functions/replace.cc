#include "table/merge/merge_function.h"

namespace moulin::table {
namespace {

/// The later write wins whole.
class Replace final : public MergeFunction {
 public:
  Replace(const MergeRules& /*rules*/, const columnar::Fields& /*columns*/) {}

  bool Merge(Cells& /*cells*/, MergedRow& row, CellId incoming) const override {
    row.Take(incoming);
    return true;
  }

  bool PicksWholeRows() const override { return true; }
};

const bool kReplaceRegistered = RegisterMergeFunction<Replace>("replace");

}  // namespace
}  // namespace moulin::table
