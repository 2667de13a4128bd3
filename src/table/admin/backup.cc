#include "table/admin/backup.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>
#include <mutex>

#include "catalog/migrations.h"
#include "catalog/move/copy_rows.h"
#include "catalog/postgres/postgres_backend.h"
#include "catalog/schema.h"
#include "catalog/sqlite/sqlite_backend.h"
#include "columnar/engine/block_checksums.h"
#include "common/error.h"
#include "common/os/file_descriptor.h"
#include "common/text/text.h"
#include "common/threads/parallel.h"
#include "storage/checksums.h"
#include "storage/local/local_store.h"
#include "storage/stores/stores.h"
#include "storage/url.h"
#include "table/cleanup/orphans.h"
#include "table/read/files.h"

namespace moulin::table {
namespace {

namespace fs = std::filesystem;

/// By a path within the warehouse, which starts with a slash.
using Sizes = std::map<std::string, int64_t>;

constexpr int64_t kChunk = 8 << 20;

struct Folder {
  storage::ObjectStore& store;
  std::string url;

  Sizes List() const {
    Sizes sizes;
    for (const storage::ObjectInfo& file : store.List(url, true)) sizes[file.url.substr(url.size())] = file.size;
    return sizes;
  }
};

std::string ChunkAt(storage::ObjectReader& file, int64_t offset) {
  std::string bytes(std::min(kChunk, file.Info().size - offset), '\0');
  if (file.ReadAt(offset, bytes) == bytes.size()) return bytes;
  throw UnavailableError("{} became shorter while it was read", file.Info().url);
}

bool AreSame(storage::ObjectReader& a, storage::ObjectReader& b) {
  bool same = a.Info().size == b.Info().size;
  for (int64_t at = 0; same && at < a.Info().size; at += kChunk) same = ChunkAt(a, at) == ChunkAt(b, at);
  return same;
}

void CopyObject(storage::ObjectReader& from, storage::ObjectStore& store, const std::string& url) {
  const auto to = store.Create(url);
  for (int64_t at = 0; at < from.Info().size; at += kChunk) to->Append(ChunkAt(from, at));
  to->Finish();
}

/// Empty for a file that passes its checksums, or has none.
std::string DamageOf(storage::ObjectStore& store, const std::string& url) {
  try {
    if (storage::ChecksumIn(url)) storage::ReadStored(store, url);
    if (!storage::BlockChecksumsUuidIn(url).empty()) columnar::VerifyAllBlocks(store, url);
    return "";
  } catch (const CorruptError& error) {
    return error.what();
  }
}

/// Makes the `wanted` files of `from` durable in `to`, and returns those that were found. One that `to` already has is
/// compared, as a copy that was cut short may have left it. One that is damaged replaces none, and is a warning.
Sizes CopyFiles(const Folder& from, const Sizes& wanted, const Folder& to, const Sizes& present, BackupReport& report) {
  constexpr int kSideBySide = 8;
  const std::vector<std::pair<std::string, int64_t>> files(wanted.begin(), wanted.end());
  Sizes found;
  std::vector<std::string> urls;
  std::mutex mutex;
  ParallelFor(kSideBySide, files.size(), [&](size_t i) {
    const std::string& path = files[i].first;
    const auto source = from.store.Open(from.url + path);
    if (!source) return;
    const auto there = present.contains(path) ? to.store.Open(to.url + path) : nullptr;
    const std::string damage = DamageOf(from.store, from.url + path);
    const bool needed = !there || (damage.empty() && !AreSame(*source, *there));
    if (needed && there) to.store.Delete(to.url + path);
    if (needed) CopyObject(*source, to.store, to.url + path);
    const std::scoped_lock lock(mutex);
    if (!damage.empty()) report.warnings.push_back(damage);
    found[path] = source->Info().size;
    urls.push_back(to.url + path);
    report.files_copied += needed ? 1 : 0;
    report.bytes_copied += needed ? source->Info().size : 0;
  });
  to.store.Sync(urls);
  return found;
}

/// A backup's catalog, in a private folder of its own, as it holds the secrets of connections.
class CatalogCopy {
 public:
  /// Empty unless `from` is given.
  explicit CatalogCopy(const std::string& parent, storage::ObjectReader* from = nullptr) {
    std::string pattern = parent + "/moulin-catalog-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) ThrowSystemError("create", pattern);
    folder_.reset(new fs::path(pattern));
    if (from != nullptr) CopyObject(*from, local_, Path());
    backend_ = catalog::OpenSqlite(pattern);
    try {
      connection_ = backend_->Connect();
      catalog::Migrate(*backend_, *connection_);
      connection_->BeginWrite();
      const std::string verdict = connection_->Query("PRAGMA integrity_check").front().Text();
      if (verdict != "ok") throw CorruptError("{}", verdict);
      if (from != nullptr) Files();
    } catch (const InputError&) {
      throw;
    } catch (const Error&) {
      if (from == nullptr) throw;
      throw CorruptError("{} is damaged, or is not the catalog of a backup; remove it, or name another",
                         from->Info().url);
    }
  }

  /// It is in a write transaction.
  catalog::Connection& Get() const { return *connection_; }

  Sizes Files() const {
    Sizes sizes;
    for (catalog::Row& row : connection_->Query("SELECT path, size FROM backup_files")) {
      const std::string path = row.Text();
      if (!storage::IsInFolder("/files" + path, "/files/")) throw CorruptError("{} is outside the warehouse", path);
      sizes[path] = row.Integer();
    }
    return sizes;
  }

  /// Commits, and returns the path of the one file that holds it all.
  std::string Close() {
    connection_->Commit();
    connection_->Query("PRAGMA wal_checkpoint(TRUNCATE)");
    connection_.reset();
    fs::permissions(Path(), fs::perms::owner_read | fs::perms::owner_write);
    return Path();
  }

 private:
  struct Remove {
    void operator()(fs::path* folder) const {
      std::error_code ignored;
      fs::remove_all(*std::unique_ptr<fs::path>(folder), ignored);
    }
  };

  std::string Path() const { return *folder_ / "catalog.db"; }

  std::unique_ptr<fs::path, Remove> folder_;
  storage::LocalStore local_;
  std::unique_ptr<catalog::Backend> backend_;
  std::unique_ptr<catalog::Connection> connection_;
};

/// Empty if there is none.
std::string NewestCatalog(storage::ObjectStore& store, const std::string& folder) {
  std::vector<storage::ObjectInfo> catalogs = store.List(folder + "/catalogs", false);
  std::erase_if(catalogs, [](const storage::ObjectInfo& file) { return !file.url.ends_with("Z.db"); });
  return catalogs.empty() ? "" : catalogs.back().url;
}

/// Those of the newest backup, which are known to be whole.
Sizes FilesOfLastBackup(storage::ObjectStore& store, const std::string& folder, const std::string& warehouse) {
  const std::string newest = NewestCatalog(store, folder);
  if (newest.empty()) return {};
  const CatalogCopy last(fs::temp_directory_path(), storage::OpenStored(store, newest).get());
  if (catalog::Reader(last.Get()).Setting("warehouse") != warehouse) {
    throw InputError("{} holds the backups of another lake; name another folder", folder);
  }
  return last.Files();
}

/// All that `snapshot` reaches, and a few files of later commits. It is what cleanup would spare, so that the two
/// cannot disagree.
Sizes FilesToKeep(const Lake& lake, catalog::Reader& snapshot) {
  const std::string& warehouse = lake.Catalog().GetWarehouse().url;
  Sizes files = Folder{lake.Files(), warehouse}.List();
  for (const catalog::GarbageRecord& garbage : snapshot.DueGarbage(INT64_MAX, INT64_MAX)) {
    if (garbage.kind == catalog::GarbageKind::kSuspectedOrphan || !garbage.url.starts_with(warehouse + "/")) continue;
    const std::string path = garbage.url.substr(warehouse.size());
    files.erase(path);
    auto inside = files.lower_bound(path);
    while (garbage.kind == catalog::GarbageKind::kFolder && inside != files.end() && inside->first.starts_with(path))
      files.erase(inside++);
  }
  std::vector<std::string> urls;
  for (const auto& [path, size] : files) urls.push_back(warehouse + path);
  for (const std::string& url : Unreferenced(lake, std::move(urls))) files.erase(url.substr(warehouse.size()));
  return files;
}

/// Throws CorruptError if a table lacks a file that its queries read.
std::vector<std::string> WhatIsLeftOut(const Lake& lake, catalog::Reader& snapshot, const Sizes& files) {
  const std::string& warehouse = lake.Catalog().GetWarehouse().url;
  std::vector<std::string> warnings;
  for (const catalog::DamagedRow& row : snapshot.Damage(true))
    warnings.push_back(row.message + ", and so in this backup");
  for (const catalog::TableRecord& record : snapshot.Tables()) {
    const TablePtr table = lake.Load(record);
    int64_t outside = 0;
    for (const MetadataPtr& store : table->stores) {
      for (const auto content : {iceberg::ManifestContent::kData, iceberg::ManifestContent::kDeletes}) {
        for (const FilePtr& file :
             LiveFiles(lake, ManifestListOf(store ? store->CurrentSnapshot() : nullptr), content)) {
          outside += storage::IsInFolder(file->path, warehouse + "/") ? 0 : 1;
          if (file->path.starts_with(warehouse + "/") && !files.contains(file->path.substr(warehouse.size()))) {
            throw CorruptError("{} is missing, so no backup was made; restore it from an earlier one", file->path);
          }
        }
      }
    }
    if (outside == 0) continue;
    warnings.push_back(
        Formatted("table {} has {} outside the warehouse, which a backup leaves out; OPTIMIZE FULL "
                  "brings the rows in",
                  table->Name(), Counted(outside, "file")));
  }
  return warnings;
}

void PutCatalog(const std::string& path, storage::ObjectStore& store, const std::string& url) {
  const auto file = storage::OpenStored(*storage::OpenStore(path), path);
  if (storage::IsBucketUrl(url)) return CopyObject(*file, store, url);
  const fs::path folder = fs::path(storage::LocalPath(url)).parent_path();
  CreateFolders(folder);
  fs::permissions(folder, fs::perms::owner_all);
  CopyObject(*file, store, url + ".part");
  store.Sync({url + ".part"});
  store.Move(url + ".part", url);
}

bool Overlap(const std::string& a, const std::string& b) {
  return (a + "/").starts_with(b + "/") || (b + "/").starts_with(a + "/");
}

}  // namespace

BackupReport BackUp(const Lake& lake, const std::string& folder) {
  const std::string root = storage::FolderUrl(folder);
  if (lake.Owns(root + "/files/")) throw InputError("{} is in the lake's own folders; name another", root);
  const auto store = storage::OpenStore(root);
  const Folder from{lake.Files(), lake.Catalog().GetWarehouse().url};
  const Folder to{*store, root + "/files"};
  const auto held = lake.Catalog().TakeLock("backup");
  const Sizes last = FilesOfLastBackup(*store, root, from.url);
  const Sizes present = to.List();

  // Until this ends, cleanup deletes nothing that the catalog reaches now.
  catalog::Backend& backend = lake.Catalog().GetBackend();
  const auto source = backend.Connect();
  source->BeginRead();
  catalog::Reader snapshot(*source);
  const std::chrono::sys_time<std::chrono::milliseconds> now(std::chrono::milliseconds(lake.Now()));
  BackupReport report{.url = Formatted("{}/catalogs/{:%Y%m%dT%H%M%S}Z.db", root, now)};

  Sizes files;
  Sizes to_copy;
  for (const auto& file : FilesToKeep(lake, snapshot)) {
    const auto is_in = [&](const Sizes& sizes) {
      return sizes.contains(file.first) && sizes.at(file.first) == file.second;
    };
    (is_in(last) && is_in(present) ? files : to_copy).insert(file);
  }
  files.merge(CopyFiles(from, to_copy, to, present, report));
  if (!report.warnings.empty()) throw CorruptError("no backup was made, as {}", report.warnings.front());
  report.files = std::ssize(files);

  // Only now, as being able to read the snapshot proves that its lease has held.
  CatalogCopy copy(fs::temp_directory_path());
  CopyRows(*source, dynamic_cast<catalog::PostgresBackend*>(&backend) != nullptr, copy.Get());
  report.warnings = WhatIsLeftOut(lake, snapshot, files);
  source->Rollback();
  copy.Get().Execute("CREATE TABLE backup_files (path TEXT PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID");
  for (const auto& [path, size] : files) copy.Get().Execute("INSERT INTO backup_files VALUES (?, ?)", {path, size});
  PutCatalog(copy.Close(), *store, report.url);
  return report;
}

BackupReport Restore(const RestoreOptions& options, const std::function<void(catalog::Writer&)>& prepare) {
  if (catalog::IsPostgresUrl(options.lake)) {
    throw InputError("restore takes a folder as --lake; then take its catalog to PostgreSQL with move-catalog");
  }
  const std::string folder = storage::LocalPath(storage::LocalUrl(options.lake));
  const std::string catalog_path = folder + "/catalog.db";
  if (fs::exists(catalog_path)) {
    throw InputError("there is a lake in {}; restore to another folder, or move its catalog.db away", folder);
  }
  std::string root = storage::FolderUrl(options.backup);
  const auto store = storage::OpenStore(root);
  const bool named = root.ends_with(".db") && store->Stat(root);
  BackupReport report{.url = named ? root : NewestCatalog(*store, root)};
  if (report.url.empty()) throw InputError("there is no backup in {}", root);
  if (named) root.resize(std::min(root.size(), root.rfind("/catalogs/")));

  const std::string own = "file://" + folder + "/warehouse";
  const std::string warehouse = options.warehouse.empty() ? own : storage::FolderUrl(options.warehouse);
  if (Overlap(warehouse, root + "/files"))
    throw InputError("the warehouse {} overlaps the backups; name another", warehouse);
  const auto warehouse_store = storage::OpenStore(warehouse);
  const Folder from{*store, root + "/files"};
  const Folder to{*warehouse_store, warehouse};
  const Sizes present = to.List();
  if (!present.empty() && !options.reuse_warehouse) {
    throw InputError(
        "{} is not empty, and two lakes on one warehouse would delete each other's files; name another, or give "
        "--reuse-warehouse if no other catalog will use it again",
        warehouse);
  }

  CreateFolders(folder + "/tmp");
  CatalogCopy copy(folder + "/tmp", storage::OpenStored(*store, report.url).get());
  const Sizes files = copy.Files();
  const Sizes found = CopyFiles(from, files, to, present, report);
  for (const auto& [path, size] : files) {
    if (found.contains(path) && found.at(path) == size) continue;
    report.warnings.push_back(Formatted("{}{} is missing or has another size", from.url, path));
  }
  if (!report.warnings.empty() && !options.allow_damage) {
    throw CorruptError("the backup is damaged: {}. Name another, or give --allow-damage --reuse-warehouse",
                       report.warnings.front());
  }
  if (!storage::IsBucketUrl(warehouse)) CreateFolders(storage::LocalPath(warehouse));
  report.files = std::ssize(files);

  catalog::Writer writer(copy.Get());
  const std::string recorded = writer.Setting("warehouse").value_or("");
  writer.PutSetting("warehouse_in_lake_folder", warehouse == own ? "true" : "false");
  writer.PutSetting("warehouse_left_at", warehouse == own || warehouse == recorded ? "" : warehouse);
  writer.PutSetting(kRestoreId, NewUuid());
  if (warehouse != recorded) {
    report.warnings.push_back(
        Formatted("the tables' metadata names {}, where other engines and optimizer processes will look", recorded));
  }
  copy.Get().Execute("DROP TABLE backup_files");
  prepare(writer);
  const std::string path = copy.Close();
  FileDescriptor(path, O_RDONLY).Sync();
  // SQLite would apply the log of a lost catalog to this one.
  for (const char* ending : {"-wal", "-shm"}) {
    if (!fs::exists(catalog_path)) fs::remove(catalog_path + ending);
  }
  if (link(path.c_str(), catalog_path.c_str()) != 0) ThrowSystemError("create", catalog_path);
  FileDescriptor(folder, O_RDONLY | O_DIRECTORY).Sync();
  return report;
}

}  // namespace moulin::table
