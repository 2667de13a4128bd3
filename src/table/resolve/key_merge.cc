#include "table/resolve/key_merge.h"

namespace moulin::table {

KeyMerger::KeyMerger(const MergeRules& rules, const columnar::Fields& columns, Cells& cells,
                     std::span<const Change> changes, std::span<const std::span<const size_t>> unchanged)
    : rules_(rules),
      cells_(cells),
      changes_(changes),
      unchanged_(unchanged),
      function_(NewMergeFunction(rules, columns)),
      row_{.cells = std::vector<CellId>(columns.size())},
      before_(columns.size()),
      delta_rows_(columns.size()),
      mixed_(columns.size()) {
  for (const FieldId id : rules.sequence) sequence_.push_back(columnar::IndexOf(columns, id));
}

const MergedRow& KeyMerger::Apply(uint32_t first, CellId stored, Tombstone& tombstone, bool record_deltas) {
  row_.exists = stored != kNoRow;
  row_.Take(stored);
  if (row_.exists) tombstone = {};
  for (uint32_t at = first; at != kNoRow; at = changes_[at].next) {
    // An update stands or falls whole, by the sequence value of its new image.
    const uint32_t old = IsFirstOfPair(changes_[at]) ? std::exchange(at, changes_[at].next) : kNoRow;
    const Change& change = changes_[at];
    if (change.retracts) {
      // Its sequence value is that of the old image, which does not tell whether it is late.
      if (row_.exists) Retract(at, record_deltas);
      continue;
    }
    const bool exact = change.exact || (change.replacement && (!row_.exists || (old != kNoRow && changes_[old].exact)));
    if (!exact && ((rules_.ignore_delete && Removes(change.action)) || Loses(at, tombstone))) continue;
    if (Removes(change.action)) {
      Remove(at, tombstone, record_deltas);
    } else {
      Write(at, old, exact, record_deltas);
      tombstone = {};
    }
  }
  return row_;
}

bool KeyMerger::IsFirstOfPair(const Change& change) const {
  return change.action == Action::kUpdateBefore && change.next != kNoRow &&
         changes_[change.next].action == Action::kUpdateAfter && changes_[change.next].txn == change.txn;
}

bool KeyMerger::HasSequence(CellId row) const {
  return std::ranges::any_of(sequence_, [&](size_t column) { return !cells_.IsNull(column, row); });
}

bool KeyMerger::Loses(uint32_t change, const Tombstone& tombstone) {
  if (sequence_.empty()) return false;
  // Many sources send a delete with its key alone.
  if (Removes(changes_[change].action) && !HasSequence(change)) return false;
  if (!row_.exists && (tombstone.row == kNoRow || changes_[change].commit_time >= tombstone.expiry)) return false;
  for (const size_t column : sequence_) {
    if (row_.exists && std::ranges::count(UnchangedBy(change), column) > 0) continue;
    const auto order = cells_.Compare(column, change, row_.exists ? row_.cells[column] : SequenceOf(tombstone, column));
    if (order != 0) return order < 0;
  }
  return false;
}

void KeyMerger::Remove(uint32_t change, Tombstone& tombstone, bool record_deltas) {
  if (row_.exists && record_deltas) Record(change, Action::kDelete, row_.cells);
  if (!sequence_.empty() && (row_.exists || HasSequence(change))) {
    const CellId values = HasSequence(change) ? change : row_.cells[sequence_.front()];
    tombstone = {values, changes_[change].commit_time + (std::min(rules_.tombstone_ttl, INT64_MAX / 2000) * 1000),
                 change};
    const auto is_elsewhere = [&](size_t column) { return row_.cells[column] != values; };
    if (!HasSequence(change) && std::ranges::any_of(sequence_, is_elsewhere)) {
      tombstone.mixed = mixed_.Size();
      mixed_.Add(row_.cells);
    }
  }
  row_.exists = false;
}

std::span<const size_t> KeyMerger::UnchangedBy(uint32_t change) const {
  return unchanged_.empty() ? std::span<const size_t>() : unchanged_[change];
}

void KeyMerger::KeepUnchanged(uint32_t change) {
  row_.unchanged = row_.exists ? UnchangedBy(change) : std::span<const size_t>();
  kept_.clear();
  for (const size_t column : row_.unchanged) kept_.push_back(row_.cells[column]);
}

void KeyMerger::PutBackUnchanged() {
  for (size_t i = 0; i < kept_.size(); ++i) row_.cells[row_.unchanged[i]] = kept_[i];
}

void KeyMerger::Retract(uint32_t change, bool record_deltas) {
  if (record_deltas) {
    before_ = row_.cells;
    cells_.Freeze();
  }
  function_->Retract(cells_, row_, change);
  if (!record_deltas || row_.cells == before_) return;
  Record(change, Action::kUpdateBefore, before_);
  Record(change, Action::kUpdateAfter, row_.cells);
}

void KeyMerger::Write(uint32_t change, uint32_t old, bool exact, bool record_deltas) {
  if (record_deltas) before_ = row_.cells;
  KeepUnchanged(change);
  const bool retracts = old != kNoRow && changes_[old].retracts && row_.exists;
  // A total that the new image leaves unchanged must survive the retraction of the old one.
  if (record_deltas || (retracts && !kept_.empty())) cells_.Freeze();
  if (retracts) function_->Retract(cells_, row_, old);
  if (exact) {
    row_.Take(change);
  } else if (!function_->Merge(cells_, row_, change)) {
    return;
  }
  // The sequence values stay together, whatever the function does with NULLs, or a later write would meet a mixture.
  for (const size_t column : sequence_) row_.cells[column] = change;
  PutBackUnchanged();
  if (record_deltas) {
    if (row_.exists) Record(change, Action::kUpdateBefore, before_);
    Record(change, row_.exists ? Action::kUpdateAfter : Action::kInsert, row_.cells);
  }
  row_.exists = true;
}

void KeyMerger::RecordDifference(CellId stored, uint32_t change) {
  std::ranges::fill(before_, stored);
  if (stored == kNoRow || !row_.exists) {
    if (row_.exists) Record(change, Action::kInsert, row_.cells);
    if (stored != kNoRow) Record(change, Action::kDelete, before_);
    return;
  }
  for (size_t column = 0; column < before_.size(); ++column) {
    if (cells_.Equal(column, stored, row_.cells[column])) continue;
    Record(change, Action::kUpdateBefore, before_);
    Record(change, Action::kUpdateAfter, row_.cells);
    return;
  }
}

void KeyMerger::Record(uint32_t change, Action action, std::span<const CellId> row) {
  deltas_.push_back({change, action, static_cast<uint32_t>(delta_rows_.Size())});
  delta_rows_.Add(row);
}

}  // namespace moulin::table
