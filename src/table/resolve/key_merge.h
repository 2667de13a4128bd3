#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "table/merge/merge_function.h"
#include "table/model/change_columns.h"

namespace moulin::table {

inline constexpr uint32_t kNoRow = UINT32_MAX;

/// The value of `_merge_hint` on a row that another engine added while it replaced rows. It is exact, unless its key
/// has a row that no exact UPDATE_BEFORE has just ended.
inline constexpr std::string_view kReplacementHint = "replacement";

/// What a change row says besides its values. Its values are the cells with its own number.
struct Change {
  Action action = Action::kInsert;
  bool exact = false;
  /// Whether it takes its values back from the row, instead of removing it.
  bool retracts = false;
  /// Whether it has kReplacementHint.
  bool replacement = false;
  /// The next change of the same key.
  uint32_t next = kNoRow;
  TxnId txn;
  int64_t commit_time = 0;  ///< Microseconds, as is a tombstone's expiry.
};

/// A remembered delete.
struct Tombstone {
  /// The appended row that has its sequence values.
  CellId row = kNoRow;
  int64_t expiry = 0;
  /// The change that made it, if it is not from a file.
  uint32_t change = kNoRow;
  /// If its sequence values are from several rows, their place in the KeyMerger.
  uint32_t mixed = kNoRow;
};

/// Rows as cells, one after another.
class CellRows {
 public:
  explicit CellRows(size_t width) : width_(width) {}

  void Add(std::span<const CellId> row) { cells_.insert(cells_.end(), row.begin(), row.end()); }
  size_t Size() const { return cells_.size() / width_; }
  CellId At(size_t row, size_t column) const { return cells_[(row * width_) + column]; }

 private:
  size_t width_;
  std::vector<CellId> cells_;
};

struct Delta {
  uint32_t change;
  Action action;
  uint32_t row;  ///< In KeyMerger::DeltaRows.
};

/// The rules of a keyed table for one key at a time: deletes, retractions, exact rows, the sequence field, tombstones,
/// and then the merge function. It reads no file.
class KeyMerger {
 public:
  /// `unchanged` is empty, or has for each change the columns whose stored values it leaves.
  KeyMerger(const MergeRules& rules, const columnar::Fields& columns, Cells& cells, std::span<const Change> changes,
            std::span<const std::span<const size_t>> unchanged = {});

  /// Applies the chain of changes from `first` to a key whose stored row is `stored`, or kNoRow. The result is valid
  /// until the next call. `tombstone` is the key's, before and after.
  const MergedRow& Apply(uint32_t first, CellId stored, Tombstone& tombstone, bool record_deltas);

  /// Records the delta from the row `stored` to the last result, if they differ, as if `change` had made it.
  void RecordDifference(CellId stored, uint32_t change);

  /// A tombstone's value in a column of the sequence field.
  CellId SequenceOf(const Tombstone& tombstone, size_t column) const {
    return tombstone.mixed == kNoRow ? tombstone.row : mixed_.At(tombstone.mixed, column);
  }

  std::vector<Delta>& Deltas() { return deltas_; }
  const CellRows& DeltaRows() const { return delta_rows_; }

 private:
  bool IsFirstOfPair(const Change& change) const;
  bool HasSequence(CellId row) const;
  bool Loses(uint32_t change, const Tombstone& tombstone);
  void Remove(uint32_t change, Tombstone& tombstone, bool record_deltas);
  std::span<const size_t> UnchangedBy(uint32_t change) const;
  void KeepUnchanged(uint32_t change);
  void PutBackUnchanged();
  void Retract(uint32_t change, bool record_deltas);
  /// `old` is the UPDATE_BEFORE that goes with it, or kNoRow.
  void Write(uint32_t change, uint32_t old, bool exact, bool record_deltas);
  void Record(uint32_t change, Action action, std::span<const CellId> row);

  const MergeRules& rules_;
  Cells& cells_;
  std::span<const Change> changes_;
  std::span<const std::span<const size_t>> unchanged_;
  std::unique_ptr<MergeFunction> function_;
  std::vector<size_t> sequence_;
  MergedRow row_;
  std::vector<CellId> before_;
  std::vector<CellId> kept_;
  std::vector<Delta> deltas_;
  CellRows delta_rows_;
  CellRows mixed_;
};

}  // namespace moulin::table
