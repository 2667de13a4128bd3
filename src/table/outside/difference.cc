#include "table/outside/difference.h"

#include <algorithm>
#include <duckdb.hpp>
#include <roaring/roaring.hh>

#include "columnar/rows/matching.h"
#include "common/error.h"
#include "common/text/text.h"
#include "table/outside/own_folder.h"

namespace moulin::table {
namespace {

using columnar::Positions;
using columnar::RowBuffer;
using iceberg::FileContent;
using iceberg::ManifestContent;

bool IsEquality(const FilePtr& file) { return file->content == FileContent::kEqualityDeletes; }

Files AllFiles(const Lake& lake, const iceberg::SnapshotPtr& snapshot) {
  Files files = LiveFiles(lake, ManifestListOf(snapshot));
  std::ranges::move(LiveFiles(lake, ManifestListOf(snapshot), ManifestContent::kDeletes), std::back_inserter(files));
  return files;
}

std::set<std::string> PathsOf(const Files& files) {
  std::set<std::string> paths;
  for (const FilePtr& file : files) {
    if (!paths.insert(file->path).second) throw InputError("a snapshot lists {} twice", file->path);
  }
  return paths;
}

Files Without(Files files, const std::set<std::string>& paths) {
  std::erase_if(files, [&](const FilePtr& file) { return paths.contains(file->path); });
  return files;
}

void CheckNewFile(const Lake& lake, const iceberg::DataFile& file, const iceberg::TableMetadata& store) {
  CheckInFolder(lake, file.path, store);
  if (!EqualsIgnoreCase(file.format, "PARQUET")) {
    throw InputError("{} is {}, and tables here hold only Parquet; set write-format to parquet", file.path,
                     file.format);
  }
  if (file.record_count < 0 || file.record_count > UINT32_MAX ||
      file.partition.size() != store.SpecById(file.spec_id).fields.size()) {
    throw InputError("the manifest entry of {} has a row count or a partition that it cannot have", file.path);
  }
}

Positions LiveRows(const DeleteIndex& deletes, const iceberg::DataFile& file) {
  Positions live;
  live.addRange(0, file.record_count);
  if (const PositionsPtr dead = deletes.DeadRows(file)) live -= *dead;
  return live;
}

void Note(FilePositions& rows, const FilePtr& file, Positions positions) {
  if (!positions.isEmpty()) rows.emplace_back(file, std::make_shared<Positions>(std::move(positions)));
}

/// Of the data files that both snapshots have, those whose dead rows may differ.
Files Affected(const Lake& lake, const Difference& difference, Files kept) {
  std::erase_if(kept, std::not_fn(IsData));
  Files deletes = Without(difference.added, PathsOf(difference.deleted_keys));
  deletes.insert(deletes.end(), difference.removed.begin(), difference.removed.end());
  std::erase_if(deletes, IsData);
  if (std::ranges::any_of(deletes, IsEquality)) return kept;
  std::set<std::string> named;
  for (const FilePtr& file : deletes) {
    const auto positions = ReadPositionDeletes(lake, *file);
    for (const auto& [path, rows] : *positions) named.insert(path);
  }
  std::erase_if(kept, [&](const FilePtr& file) { return !named.contains(file->path); });
  return kept;
}

}  // namespace

bool Difference::RemovesDataFiles() const { return std::ranges::any_of(removed, IsData); }

bool Difference::HasEqualityDeletes() const { return std::ranges::any_of(added, IsEquality); }

FilePositions Difference::Unborn() const {
  FilePositions rows;
  const std::map<FilePtr, PositionsPtr> live(born.begin(), born.end());
  for (const FilePtr& file : added) {
    if (!IsData(file)) continue;
    Positions positions;
    positions.addRange(0, file->record_count);
    if (const auto found = live.find(file); found != live.end()) positions -= *found->second;
    Note(rows, file, std::move(positions));
  }
  return rows;
}

FilePositions Difference::DeadInKept() const {
  const std::set<std::string> gone = PathsOf(removed);
  FilePositions rows = dead;
  std::erase_if(rows, [&](const auto& entry) { return gone.contains(entry.first->path); });
  std::ranges::move(Unborn(), std::back_inserter(rows));
  return rows;
}

Difference DifferenceOf(const Lake& lake, const iceberg::TableMetadata& store, const std::vector<FieldId>& key,
                        const iceberg::SnapshotPtr& before, const iceberg::SnapshotPtr& after) {
  Difference difference{.store = std::make_shared<iceberg::TableMetadata>(store),
                        .metadata = NewMetadata(lake, store, before, after)};
  const Files old_files = AllFiles(lake, before);
  const Files new_files = AllFiles(lake, after);
  difference.added = Without(new_files, PathsOf(old_files));
  difference.removed = Without(old_files, PathsOf(new_files));
  for (const FilePtr& file : difference.added) {
    CheckNewFile(lake, *file, store);
    if (IsEquality(file) && !key.empty() && std::ranges::is_permutation(file->equality_ids, key)) {
      difference.deleted_keys.push_back(file);
    }
  }

  const Table table{.stores = {difference.store}};
  const DeleteIndex old_deletes(lake, table, before);
  const DeleteIndex new_deletes(lake, table, after);
  for (const FilePtr& file : difference.removed) {
    if (IsData(file)) Note(difference.dead, file, LiveRows(old_deletes, *file));
  }
  for (const FilePtr& file : Affected(lake, difference, Without(old_files, PathsOf(difference.removed)))) {
    const Positions was = LiveRows(old_deletes, *file);
    const Positions is = LiveRows(new_deletes, *file);
    if (!is.isSubset(was)) throw InputError("the commit brings deleted rows of {} back; insert them anew", file->path);
    Note(difference.dead, file, was - is);
  }
  for (const FilePtr& file : difference.added) {
    if (IsData(file)) Note(difference.born, file, LiveRows(new_deletes, *file));
  }
  return difference;
}

std::vector<std::string> NewMetadata(const Lake& lake, const iceberg::TableMetadata& store,
                                     const iceberg::SnapshotPtr& before, const iceberg::SnapshotPtr& after) {
  if (!after) return {};
  CheckInFolder(lake, after->manifest_list, store);
  std::set<std::string> known;
  const auto old_manifests = lake.ReadManifestList(ManifestListOf(before));
  for (const iceberg::ManifestFile& manifest : *old_manifests) known.insert(manifest.path);
  std::vector<std::string> urls = {after->manifest_list};
  const auto manifests = lake.ReadManifestList(after->manifest_list);
  for (const iceberg::ManifestFile& manifest : *manifests) {
    if (known.contains(manifest.path)) continue;
    CheckInFolder(lake, manifest.path, store);
    // A commit that is tried again brings the same manifest, whose entries then inherit another sequence number.
    lake.Engine().Cached().Erase<Entries>(manifest.path);
    urls.push_back(manifest.path);
  }
  return urls;
}

int64_t CountRows(const FilePositions& rows) {
  int64_t count = 0;
  for (const auto& [file, positions] : rows) count += static_cast<int64_t>(positions->cardinality());
  return count;
}

RowBuffer ReadRows(const Lake& lake, const iceberg::TableMetadata& store, const FilePositions& rows,
                   const columnar::Fields& columns) {
  std::vector<columnar::ScanPart> parts;
  parts.reserve(rows.size());
  for (const auto& [file, positions] : rows) {
    parts.push_back({DataSource(lake, store, *file), columnar::RowMask::Only(positions)});
  }
  return columnar::Collect(lake.Engine(), columns, columnar::PiecesOf(std::move(parts), {columns}));
}

ChangedRows RowsChangedBy(const Lake& lake, const Difference& difference, const columnar::Fields& columns) {
  ChangedRows rows{ReadRows(lake, *difference.store, difference.dead, columns),
                   ReadRows(lake, *difference.store, difference.born, columns)};
  // A row that is deleted by key and written again is still to be written.
  if (!difference.RemovesDataFiles() || rows.added.Empty() || !difference.deleted_keys.empty()) return rows;
  columnar::MatchedRows matched =
      columnar::MatchRows(lake.Engine(), std::move(rows.removed), std::move(rows.added), columns.size());
  return {std::move(matched.left_only), std::move(matched.right_only)};
}

}  // namespace moulin::table
