#include "table/cleanup/archiving.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <span>

#include "common/format.h"
#include "common/text/text.h"
#include "storage/checksums.h"

namespace moulin::table {
namespace {

using iceberg::SnapshotPtr;
using iceberg::TableMetadata;
using Snapshots = std::span<const SnapshotPtr>;

constexpr int64_t kKeptInMetadata = 1000;
constexpr int64_t kOnAShelf = 250;

std::set<SnapshotId> IdsOf(Snapshots snapshots) {
  std::set<SnapshotId> ids;
  for (const SnapshotPtr& snapshot : snapshots) ids.insert(snapshot->id);
  return ids;
}

bool AllAreNamed(const TableMetadata& base, Snapshots snapshots) {
  return std::ranges::all_of(snapshots, [&](const SnapshotPtr& snapshot) {
    return std::ranges::count(base.refs | std::views::values, snapshot->id, &iceberg::SnapshotRef::snapshot_id) > 0;
  });
}

/// Returns its URL. It is table metadata with these snapshots, none of them current.
std::string WriteShelf(Draft& draft, Snapshots snapshots) {
  const TableMetadata& base = draft.Current().Base();
  TableMetadata shelf{.uuid = base.uuid,
                      .location = base.location,
                      .last_sequence_number = base.last_sequence_number,
                      .last_updated = draft.Time(),
                      .schemas = {{}},
                      .specs = {{}},
                      .snapshots = {snapshots.begin(), snapshots.end()}};
  const std::set<SnapshotId> ids = IdsOf(snapshots);
  std::ranges::copy_if(base.snapshot_log, std::back_inserter(shelf.snapshot_log),
                       [&](const iceberg::SnapshotLogEntry& entry) { return ids.contains(entry.snapshot_id); });
  const std::string bytes = iceberg::EncodeMetadata(shelf);
  const std::string url = Formatted("{}/metadata/{}.shelf.json", base.location, storage::ChecksumUuid(bytes));
  draft.Files().Write(url, bytes);
  return url;
}

/// Lists `shelves`, which hold the first `count` snapshots or more, and takes those out of the metadata.
void ListShelves(TableMetadata& base, std::vector<std::string> shelves, size_t count) {
  base.properties.erase(kShelvesProperty);
  base.properties.erase(kFollowerProperty);
  if (shelves.empty()) return;
  for (std::string& url : shelves) url.erase(0, url.rfind('/') + 1);
  base.properties[kShelvesProperty] = Join(shelves, ",");
  base.properties[kFollowerProperty] = std::to_string(base.snapshots.at(count)->id.value);
  const std::set<SnapshotId> ids = IdsOf(Snapshots(base.snapshots).first(count));
  base.RemoveSnapshots({ids.begin(), ids.end()});
  std::erase_if(base.snapshot_log, [&](const auto& entry) { return ids.contains(entry.snapshot_id); });
}

}  // namespace

void ExpireBaseSnapshots(Draft& draft, const Table& whole, size_t first_kept, Millis grace) {
  const std::vector<std::string> shelves = ShelvesOf(draft.Current().Base());
  if (shelves.empty()) return draft.ExpireSnapshots(Store::kBase, first_kept, grace);
  if (AllAreNamed(whole.Base(), Snapshots(whole.Base().snapshots).first(first_kept))) return;
  const std::set<SnapshotId> past = IdsOf(Snapshots(whole.Base().snapshots).first(first_kept));
  TableMetadata& base = draft.Edit(Store::kBase) = whole.Base();
  draft.ExpireSnapshots(Store::kBase, first_kept, grace);
  std::vector<std::string> left;
  for (const std::string& url : shelves) {
    const MetadataPtr shelf = ReadShelf(draft.GetLake(), url);
    const Snapshots all = shelf->snapshots;
    const Snapshots rest(std::ranges::find_if(all, [&](const auto& s) { return !past.contains(s->id); }), all.end());
    if (rest.size() < all.size()) draft.Discard(url);
    if (!rest.empty()) left.push_back(rest.size() < all.size() ? WriteShelf(draft, rest) : url);
  }
  ListShelves(base, std::move(left), FirstUnshelved(base));
}

void ShelveSnapshots(Draft& draft) {
  const Table& table = draft.Current();
  const auto first = static_cast<int64_t>(FirstUnshelved(table.Base()));
  const int64_t spare =
      std::ssize(table.Base().snapshots) - first - std::max(kKeptInMetadata, table.settings.keep_min_count);
  if (spare < kOnAShelf) return;
  const int64_t end = first + spare - (spare % kOnAShelf);
  draft.CarryCheckpoints(Store::kBase, end);
  std::vector<std::string> shelves = ShelvesOf(table.Base());
  TableMetadata& base = draft.Edit(Store::kBase);
  for (int64_t i = first; i < end; i += kOnAShelf) {
    shelves.push_back(WriteShelf(draft, Snapshots(base.snapshots).subspan(i, kOnAShelf)));
  }
  ListShelves(base, std::move(shelves), end);
}

}  // namespace moulin::table
