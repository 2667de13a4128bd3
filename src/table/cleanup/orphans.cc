#include "table/cleanup/orphans.h"

#include <algorithm>
#include <filesystem>
#include <unordered_set>

#include "common/text/name_pattern.h"
#include "iceberg/puffin/statistics.h"
#include "storage/url.h"
#include "table/lake/snapshot_archive.h"
#include "table/model/index.h"
#include "table/read/files.h"

namespace moulin::table {
namespace {

/// Other engines hold no lease, so this is how long they get to commit a file.
constexpr Millis kOutsideWriteTime = kDay;

std::string NameOf(const std::string& url) { return url.substr(url.rfind('/') + 1); }

/// One spelling of a URL.
std::string KeyOf(const std::string& url) {
  return std::filesystem::path(url.starts_with("file:") ? storage::LocalPath(url) : url).lexically_normal();
}

/// Files that must stay, however their URLs are spelled.
class Needed {
 public:
  explicit Needed(const Lake& lake) : lake_(lake), warehouse_(lake.Catalog().GetWarehouse().url + "/") {}

  void Add(const std::string& url) {
    if (url.ends_with('/')) return folders_.push_back(url);
    // It may be in the warehouse all the same, by way of a link.
    keys_.insert(storage::IsInFolder(url, warehouse_) ? KeyOf(url) : NameOf(url));
  }

  void Add(const catalog::TableRecord& record) {
    for (const std::string& url : {record.base_metadata, record.change_metadata, record.binlog_metadata}) Add(url);
    const Table table = WithArchivedSnapshots(lake_, *lake_.Load(record));
    for (const std::string& url : ArchiveFilesOf(table.Base())) Add(url);
    for (const MetadataPtr& store : table.stores) {
      if (!store) continue;
      for (const iceberg::MetadataLogEntry& entry : store->metadata_log) Add(entry.path);
      for (const std::string& url : iceberg::StatisticsPaths(*store)) Add(url);
      for (const iceberg::SnapshotPtr& snapshot : store->snapshots) {
        AddList(table, ManifestListOf(snapshot));
        AddList(table, TombstoneListOf(snapshot));
      }
    }
  }

  bool Has(const std::string& url) const {
    return keys_.contains(KeyOf(url)) || keys_.contains(NameOf(url)) ||
           std::ranges::any_of(folders_, [&](const std::string& folder) { return storage::IsInFolder(url, folder); });
  }

 private:
  void AddList(const Table& table, const std::string& list) {
    Add(list);
    const auto manifests = lake_.ReadManifestList(list);
    for (const iceberg::ManifestFile& manifest : *manifests) {
      if (!manifests_.insert(manifest.path).second) continue;
      Add(manifest.path);
      const auto entries = lake_.ReadManifest(manifest);
      for (const iceberg::ManifestEntry& entry : *entries) {
        if (!entry.IsLive()) continue;
        Add(entry.file.path);
        for (const std::string& index : IndexFilesOf(table.Base(), entry.file.path)) Add(index);
      }
    }
  }

  const Lake& lake_;
  std::string warehouse_;
  std::unordered_set<std::string> keys_;
  std::unordered_set<std::string> manifests_;
  std::vector<std::string> folders_;
};

/// Dropped ones too, by the keys of their folders, which end in a slash.
std::map<std::string, catalog::TableRecord> TablesByFolder(catalog::Reader& snapshot) {
  std::map<std::string, catalog::TableRecord> tables;
  for (const auto& records : {snapshot.Tables(), snapshot.DroppedTables()}) {
    for (const catalog::TableRecord& record : records) tables[KeyOf(FolderOf(record) + "/")] = record;
  }
  return tables;
}

/// The `warehouse/DB/TABLE-ID/` that a listed file is in. Empty if it is not so deep.
std::string TableFolder(const Lake& lake, const std::string& url) {
  const size_t db_end = url.find('/', lake.Catalog().GetWarehouse().url.size() + 1);
  return db_end == std::string::npos ? "" : url.substr(0, url.find('/', db_end + 1) + 1);
}

/// Without a key, a table takes other engines' files in its own data folder. Spark, Flink and PyIceberg start
/// their names with a task's number, and Trino with a date.
bool LooksLikeAnotherEngines(const std::string& url) {
  static const auto kName = CompileNamePattern("", R"((\d{5}-\d+|\d{8}_\d{6}\w*)-[0-9a-f]{8}-.*\.parquet)");
  return kName(NameOf(url));
}

bool IsMetadataFile(const storage::ObjectInfo& file) { return file.url.ends_with(".metadata.json"); }

/// Of the files of one table's folder.
std::vector<std::string> SuspectsAmong(const Lake& lake, const std::string& folder,
                                       const std::vector<storage::ObjectInfo>& files, bool keyed, Millis older_than) {
  std::vector<std::string> urls;
  std::map<std::string, Millis> written;
  const Millis recently = lake.Time().Sure() - kOutsideWriteTime;
  for (const storage::ObjectInfo& file : files) {
    const bool incoming = file.url.find("/incoming/", folder.size()) != std::string::npos;
    if (file.modified > older_than || (incoming && file.modified > recently) || file.url.ends_with('/')) continue;
    urls.push_back(file.url);
    written[file.url] = file.modified;
  }
  urls = Unreferenced(lake, std::move(urls));
  // Such a write starts with a data file, and the manifests that follow cannot be told from ours.
  Millis outside_write = INT64_MAX;
  for (const std::string& url : urls) {
    if (keyed || written[url] <= recently || !LooksLikeAnotherEngines(url)) continue;
    outside_write = std::min(outside_write, written[url]);
  }
  std::erase_if(urls, [&](const std::string& url) { return written[url] >= outside_write; });
  return urls;
}

}  // namespace

std::vector<std::string> FindOrphans(const Lake& lake, const Table& table, std::optional<Millis> older_than) {
  const std::string folder = FolderOf(table.record);
  std::vector<storage::ObjectInfo> files = lake.Files().List(folder, true);
  if (!table.settings.deletes_old_metadata) std::erase_if(files, IsMetadataFile);
  return SuspectsAmong(lake, folder, files, table.definition.HasKey(),
                       older_than.value_or(lake.Time().Sure() - table.settings.orphan_age));
}

std::vector<std::string> FindAbandonedFiles(const Lake& lake, Millis older_than, const Table* namesake) {
  std::string listed = lake.Catalog().GetWarehouse().url;
  std::string prefix;
  std::string hidden_prefix;
  if (namesake != nullptr) {
    const std::string own = FolderOf(namesake->record);
    prefix = own.substr(0, own.rfind('-') + 1);
    hidden_prefix = own.substr(0, own.rfind('-')) + "_state_";
    listed = prefix.substr(0, prefix.rfind('/'));
  }
  const auto tables = TablesByFolder(*lake.Catalog().Snapshot());
  std::map<std::string, std::vector<storage::ObjectInfo>> by_folder;
  for (storage::ObjectInfo& file : lake.Files().List(listed, true)) {
    const std::string folder = TableFolder(lake, file.url);
    const bool is_wanted = folder.starts_with(prefix) || folder.starts_with(hidden_prefix);
    if (is_wanted && !tables.contains(KeyOf(folder))) by_folder[folder].push_back(std::move(file));
  }
  static const auto kFolderName = CompileNamePattern("", R"(\w+-[0-9a-f]{16})");
  std::vector<std::string> urls;
  for (const auto& [folder, files] : by_folder) {
    // With a metadata file it could be a table of another catalog that shares the warehouse.
    if (folder.empty() || !kFolderName(NameOf(folder.substr(0, folder.size() - 1))) ||
        std::ranges::any_of(files, IsMetadataFile)) {
      continue;
    }
    std::ranges::move(SuspectsAmong(lake, folder, files, false, older_than), std::back_inserter(urls));
  }
  return urls;
}

void DiscardIfOrphans(const Lake& lake, const std::vector<std::string>& suspects) {
  if (suspects.empty()) return;
  lake.Catalog().Commit([&](catalog::Writer& writer) {
    for (const std::string& url : suspects) writer.AddSuspectedOrphan(url);
  });
}

std::vector<std::string> Unreferenced(const Lake& lake, std::vector<std::string> urls) {
  if (urls.empty()) return urls;
  const auto snapshot = lake.Catalog().Snapshot();
  Needed needed(lake);
  std::map<std::string, catalog::TableRecord> tables = TablesByFolder(*snapshot);
  for (const std::string& url : urls) {
    const std::string key = KeyOf(url);
    const auto after = tables.upper_bound(key);
    if (after == tables.begin() || !key.starts_with(std::prev(after)->first)) continue;
    needed.Add(tables.extract(std::prev(after)).mapped());
  }
  for (const catalog::GarbageRecord& garbage : snapshot->DueGarbage(INT64_MAX, INT64_MAX)) {
    if (garbage.kind != catalog::GarbageKind::kSuspectedOrphan) needed.Add(garbage.url);
  }
  std::erase_if(urls, [&](const std::string& url) { return needed.Has(url); });
  return urls;
}

}  // namespace moulin::table
