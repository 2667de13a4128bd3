#include "table/cleanup/snapshot_sampling.h"

#include <algorithm>
#include <ranges>

#include "table/lake/snapshot_archive.h"
#include "table/model/index.h"
#include "table/read/table_view.h"

namespace moulin::table {
namespace {

using iceberg::SnapshotPtr;

constexpr int64_t kRecent = 100;
/// Older snapshots stay at most this share of the retained versions apart, which bounds what time travel replays.
constexpr int64_t kStretches = 25;

std::set<SnapshotId> Pinned(const Table& table, catalog::Reader& reader) {
  const iceberg::TableMetadata& base = table.Base();
  std::set<SnapshotId> pinned;
  for (const auto& [name, ref] : base.refs) pinned.insert(ref.snapshot_id);
  for (size_t i = 1; i < base.snapshots.size(); ++i) {
    const SnapshotPtr& before = base.snapshots[i - 1];
    const SnapshotPtr& snapshot = base.snapshots[i];
    const TxnId watermark = WatermarkOf(snapshot);
    // It forgot tombstones, which no transaction records.
    if (watermark == WatermarkOf(before) && TombstoneListOf(snapshot) != TombstoneListOf(before)) {
      pinned.insert(snapshot->id);
    }
    if (base.schemas.size() == 1) continue;
    // A version that was folded in a later schema is read in its own only while the snapshot under it is there.
    for (const auto& transaction : reader.Transactions(table.record.id, TxnId(watermark.value - 1), watermark)) {
      if (transaction.base_snapshot && transaction.schema_id != snapshot->schema_id)
        pinned.insert(*transaction.base_snapshot);
    }
  }
  return pinned;
}

/// Tells how far the versions after a snapshot can be read from it and change rows alone.
class Replay {
 public:
  Replay(const Table& table, catalog::Reader& reader, SnapshotPtr from)
      : table_(&table),
        reader_(&reader),
        from_(std::move(from)),
        checked_(WatermarkOf(from_)),
        possible_(from_->summary.contains(kChangeSequenceSummary) && checked_ >= table.TrimmedThrough(Store::kChange)) {
  }

  int64_t DistanceTo(const SnapshotPtr& later) const { return WatermarkOf(later).value - WatermarkOf(from_).value; }

  Millis TimeTo(const SnapshotPtr& later) const { return iceberg::WrittenAt(*later) - iceberg::WrittenAt(*from_); }

  /// Asked of ever later snapshots.
  bool Reaches(const SnapshotPtr& later) {
    possible_ = possible_ && later->schema_id == from_->schema_id && WatermarkOf(later) >= checked_;
    if (!possible_) return false;
    const auto transactions = reader_->Transactions(table_->record.id, checked_, WatermarkOf(later));
    if (!rules_ && !transactions.empty()) rules_ = transactions.front().merge_rules;
    possible_ =
        std::ssize(transactions) == WatermarkOf(later).value - checked_.value &&
        std::ranges::all_of(transactions, [&](const catalog::TransactionRecord& transaction) {
          return !transaction.direct && transaction.schema_id == from_->schema_id && transaction.merge_rules == rules_;
        });
    checked_ = WatermarkOf(later);
    return possible_;
  }

 private:
  const Table* table_;
  catalog::Reader* reader_;
  SnapshotPtr from_;
  TxnId checked_;
  bool possible_;
  std::optional<std::string> rules_;
};

/// The indexes of the snapshots that can go, in order.
std::vector<size_t> Dispensable(const Table& table, catalog::Reader& reader, Millis now) {
  const std::vector<SnapshotPtr>& snapshots = table.Base().snapshots;
  const Settings& settings = table.settings;
  int64_t old = std::ssize(snapshots) - std::max(kRecent, settings.keep_min_count);
  if (old <= 2 * kStretches) old = 0;
  // For room, those past the grace go however few they are. One stays for each period of retention, for it to end at.
  const auto past_grace = static_cast<int64_t>(
      HoldsMuchOfThePast(table) ? FirstSnapshotToKeep(table.Base(), now - GraceOf(table), settings.keep_min_count) : 0);
  std::vector<size_t> going;
  if (std::max(old, past_grace) <= 1) return going;
  const std::set<SnapshotId> pinned = Pinned(table, reader);
  const int64_t stretch = (table.record.watermark.value - WatermarkOf(snapshots.front()).value) / kStretches;
  const auto first = static_cast<int64_t>(FirstUnarchived(table.Base()));
  Replay replay(table, reader, snapshots[first]);
  for (int64_t i = first + 1; i < std::max(old, past_grace); ++i) {
    const SnapshotPtr& next = snapshots[i + 1];
    const bool is_near = (i < old && replay.DistanceTo(next) <= stretch) ||
                         (i < past_grace && replay.TimeTo(next) <= settings.keep_duration);
    if (!pinned.contains(snapshots[i]->id) && is_near && replay.Reaches(snapshots[i]) && replay.Reaches(next)) {
      going.push_back(i);
    } else {
      replay = Replay(table, reader, snapshots[i]);
    }
  }
  return going;
}

}  // namespace

bool HoldsMuchOfThePast(const Table& table) {
  if (!table.definition.HasKey()) return false;
  const iceberg::TableMetadata& base = table.Base();
  int64_t bytes = 0;
  for (const SnapshotPtr& snapshot : base.snapshots | std::views::drop(FirstUnarchived(base) + 1)) {
    bytes += SummaryNumber(snapshot, "removed-files-size");
  }
  constexpr int64_t kLittle = 4 << 20;
  return bytes > std::max(kLittle, SummaryNumber(base.CurrentSnapshot(), "total-files-size") / 2);
}

void SampleSnapshots(PendingCommit& commit, catalog::Reader& snapshot) {
  if (!commit.Current().definition.HasKey()) return;
  const std::vector<size_t> going =
      Dispensable(commit.Current(), snapshot, commit.Time() - commit.Doubt(kLongestGrace));
  if (going.empty()) return;
  commit.CarryCheckpoints(Store::kBase, going.back() + 1);
  iceberg::TableMetadata& base = commit.Edit(Store::kBase);
  for (const auto list_of : {ManifestListOf, TombstoneListOf}) {
    std::vector<std::string> expired;
    std::vector<std::string> kept;
    for (size_t i = 0; i < base.snapshots.size(); ++i) {
      (std::ranges::binary_search(going, i) ? expired : kept).push_back(list_of(base.snapshots[i]));
    }
    const FreedFiles freed = Unreachable(commit.GetLake(), expired, kept);
    for (const std::string& url : freed.metadata) commit.Discard(url);
    for (const std::string& url : freed.content) {
      commit.Discard(url);
      for (const std::string& index : IndexFilesOf(commit.Current().Base(), url)) commit.Discard(index);
    }
  }
  std::vector<SnapshotId> ids;
  ids.reserve(going.size());
  for (const size_t i : going) ids.push_back(base.snapshots[i]->id);
  base.RemoveSnapshots(ids);
}

}  // namespace moulin::table
