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
constexpr int64_t kInAnArchiveFile = 250;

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
std::string WriteArchiveFile(PendingCommit& commit, Snapshots snapshots) {
  const TableMetadata& base = commit.Current().Base();
  TableMetadata part{.uuid = base.uuid,
                     .location = base.location,
                     .last_sequence_number = base.last_sequence_number,
                     .last_updated = commit.Time(),
                     .schemas = {{}},
                     .specs = {{}},
                     .snapshots = {snapshots.begin(), snapshots.end()}};
  const std::set<SnapshotId> ids = IdsOf(snapshots);
  std::ranges::copy_if(base.snapshot_log, std::back_inserter(part.snapshot_log),
                       [&](const iceberg::SnapshotLogEntry& entry) { return ids.contains(entry.snapshot_id); });
  const std::string bytes = iceberg::EncodeMetadata(part);
  const std::string url = Formatted("{}/metadata/{}.shelf.json", base.location, storage::ChecksumUuid(bytes));
  commit.Files().Write(url, bytes);
  return url;
}

/// Lists `archive files`, which hold the first `count` snapshots or more, and takes those out of the metadata.
void ListArchiveFiles(TableMetadata& base, std::vector<std::string> archive, size_t count) {
  base.properties.erase(kArchiveFilesProperty);
  base.properties.erase(kArchiveEndProperty);
  if (archive.empty()) return;
  for (std::string& url : archive) url.erase(0, url.rfind('/') + 1);
  base.properties[kArchiveFilesProperty] = Join(archive, ",");
  base.properties[kArchiveEndProperty] = std::to_string(base.snapshots.at(count)->id.value);
  const std::set<SnapshotId> ids = IdsOf(Snapshots(base.snapshots).first(count));
  base.RemoveSnapshots({ids.begin(), ids.end()});
  std::erase_if(base.snapshot_log, [&](const auto& entry) { return ids.contains(entry.snapshot_id); });
}

}  // namespace

void ExpireBaseSnapshots(PendingCommit& commit, const Table& whole, size_t first_kept, Millis grace) {
  const std::vector<std::string> archive = ArchiveFilesOf(commit.Current().Base());
  if (archive.empty()) return commit.ExpireSnapshots(Store::kBase, first_kept, grace);
  if (AllAreNamed(whole.Base(), Snapshots(whole.Base().snapshots).first(first_kept))) return;
  const std::set<SnapshotId> past = IdsOf(Snapshots(whole.Base().snapshots).first(first_kept));
  TableMetadata& base = commit.Edit(Store::kBase) = whole.Base();
  commit.ExpireSnapshots(Store::kBase, first_kept, grace);
  std::vector<std::string> left;
  for (const std::string& url : archive) {
    const MetadataPtr part = ReadArchiveFile(commit.GetLake(), url);
    const Snapshots all = part->snapshots;
    const Snapshots rest(std::ranges::find_if(all, [&](const auto& s) { return !past.contains(s->id); }), all.end());
    if (rest.size() < all.size()) commit.Discard(url);
    if (!rest.empty()) left.push_back(rest.size() < all.size() ? WriteArchiveFile(commit, rest) : url);
  }
  ListArchiveFiles(base, std::move(left), FirstUnarchived(base));
}

void Unarchive(PendingCommit& commit) {
  const std::vector<std::string> archive = ArchiveFilesOf(commit.Current().Base());
  if (archive.empty()) return;
  const Table whole = WithArchivedSnapshots(commit.GetLake(), commit.Current());
  ListArchiveFiles(commit.Edit(Store::kBase) = whole.Base(), {}, 0);
  for (const std::string& url : archive) commit.Discard(url);
}

void ArchiveSnapshots(PendingCommit& commit) {
  const Table& table = commit.Current();
  const auto first = static_cast<int64_t>(FirstUnarchived(table.Base()));
  const int64_t spare =
      std::ssize(table.Base().snapshots) - first - std::max(kKeptInMetadata, table.settings.keep_min_count);
  if (spare < kInAnArchiveFile) return;
  const int64_t end = first + spare - (spare % kInAnArchiveFile);
  commit.CarryCheckpoints(Store::kBase, end);
  std::vector<std::string> archive = ArchiveFilesOf(table.Base());
  TableMetadata& base = commit.Edit(Store::kBase);
  for (int64_t i = first; i < end; i += kInAnArchiveFile) {
    archive.push_back(WriteArchiveFile(commit, Snapshots(base.snapshots).subspan(i, kInAnArchiveFile)));
  }
  ListArchiveFiles(base, std::move(archive), end);
}

}  // namespace moulin::table
