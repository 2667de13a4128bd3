#include "table/admin/opened_lake.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "catalog/postgres/postgres_backend.h"
#include "catalog/schema.h"
#include "catalog/sqlite/sqlite_backend.h"
#include "common/error.h"
#include "common/os/file_descriptor.h"
#include "common/os/network_file_system.h"
#include "common/text/text.h"
#include "storage/local/local_store.h"
#include "storage/stores/outside_buckets.h"
#include "storage/stores/relocated_store.h"
#include "storage/stores/stores.h"
#include "storage/url.h"
#include "table/commit/small_commits.h"
#include "table/lake/leased_store.h"
#include "table/lake/reporter.h"

namespace moulin::table {
namespace {

// A warehouse that is inside the lake's folder moves with it.
constexpr const char* kOwnWarehouse = "/warehouse";

/// move-catalog and restore do not come here, so they work there.
void RefuseNetworkFileSystem(const std::string& folder) {
  // Either may be a link, or a mount of its own.
  for (const char* part : {"/catalog.db", "/locks"}) {
    const std::optional<std::string> kind = NetworkFileSystemOf(folder + part);
    if (!kind) continue;
    throw InputError(
        "the lake {} is on a network file system ({}), whose locks cannot be trusted to keep its catalog whole; {}",
        folder, *kind,
        std::filesystem::exists(folder + "/catalog.db")
            ? "stop all that use it, and then move the folder to a local disk, or leave its tables there and move the "
              "catalog with: moulin move-catalog --lake FOLDER --to postgresql://..."
            : "give --lake a local folder or a postgresql:// URL, and this folder as --warehouse");
  }
}

/// The URL of the lake's folder. Empty if it has none.
std::string PreparedFolder(const std::string& location) {
  if (catalog::IsPostgresUrl(location)) return "";
  if (location.find("://") != std::string::npos && !location.starts_with("file:")) {
    throw InputError("a lake is a folder or a postgresql:// URL, not {}://; a bucket can be its --warehouse",
                     location.substr(0, location.find("://")));
  }
  const std::string url = storage::LocalUrl(location);
  const std::string path = storage::LocalPath(url);
  if (std::filesystem::exists(path) && !std::filesystem::is_directory(path)) {
    throw InputError("the lake {} is a file; name a folder", path);
  }
  RefuseNetworkFileSystem(path);
  CreateFolders(path + "/tmp");
  return url;
}

std::unique_ptr<catalog::Backend> OpenBackend(const LakeOptions& options, const std::string& folder) {
  if (folder.empty()) return catalog::OpenPostgres(options.location, !options.warehouse.empty());
  return catalog::OpenSqlite(storage::LocalPath(folder));
}

/// Where a lake without a folder spills rows, which other users of the machine must not read.
std::string PrivateTempFolder() {
  const std::string path = std::filesystem::temp_directory_path() / Formatted("moulin-{}", geteuid());
  struct stat status = {};
  if ((mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) || lstat(path.c_str(), &status) != 0) {
    ThrowSystemError("create", path);
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
    throw UnavailableError("{} is not a folder of this user's; remove it, or set TMPDIR to another folder", path);
  }
  return path;
}

catalog::Warehouse FirstWarehouse(const std::string& folder, const std::string& given) {
  if (given.empty() && folder.empty()) throw InputError("{}", catalog::kNeedsWarehouse);
  if (given.empty()) return {folder + kOwnWarehouse, true};
  // It can never be changed, so a mistyped bucket or folder must not be recorded.
  const std::string url = storage::FolderUrl(given);
  if (storage::IsBucketUrl(url)) {
    storage::OpenStore(url)->List(url + "/" + NewUuid(), false);
  } else {
    CreateFolders(storage::LocalPath(url));
  }
  return {url, false};
}

catalog::Backend& Checked(catalog::Backend& backend, const LakeOptions& options) {
  if (!options.is_for_backup) return backend;
  const auto connection = backend.Connect();
  connection->BeginRead();
  const std::string version = catalog::Reader(*connection).Setting("format_version").value_or("");
  if (ParseInteger(version).value_or(INT64_MAX) >= catalog::kFormatVersion) return backend;
  throw InputError(
      "this lake has format version {}, and opening it would upgrade it; back it up with the Moulin that wrote it, or "
      "first upgrade it with moulin check",
      version);
}

}  // namespace

struct OpenedLake::Parts {
  Parts(const LakeOptions& options, storage::ObjectStore* given_store, const Clock* given_clock,
        catalog::Backend* given_backend)
      : folder(PreparedFolder(options.location)),
        own_backend(given_backend != nullptr ? nullptr : OpenBackend(options, folder)),
        backend(Checked(given_backend != nullptr ? *given_backend : *own_backend, options)),
        catalog(backend, given_clock != nullptr ? *given_clock : backend.GetClock(),
                [&] { return FirstWarehouse(folder, options.warehouse); }),
        temp_folder(folder.empty() ? PrivateTempFolder() : storage::LocalPath(folder) + "/tmp"),
        store(Relocated(OpenStore(options, given_store)), catalog),
        engine(store, {options.threads, options.memory, temp_folder}),
        reporter(catalog, catalog.GetClock()),
        hooks(options.hooks),
        lake(catalog, engine, catalog.GetClock(), reporter, small_commits, hooks, {Warehouse(), OwnFiles()}),
        small_commits(lake, given_clock == nullptr) {}

  /// The URL at which the warehouse is now.
  std::string Warehouse() const {
    const catalog::Warehouse& recorded = catalog.GetWarehouse();
    if (!recorded.left_at.empty()) return recorded.left_at;
    return recorded.in_lake_folder ? folder + kOwnWarehouse : recorded.url;
  }

  std::vector<std::string> OwnFiles() const {
    std::vector<std::string> own = {catalog.GetWarehouse().url + "/", Warehouse() + "/",
                                    storage::LocalUrl(temp_folder) + "/"};
    if (!folder.empty()) own.insert(own.end(), {folder + "/warehouse/", folder + "/locks/", folder + "/catalog.db"});
    return own;
  }

  /// Local files go through `given`, if there is one.
  storage::ObjectStore& OpenStore(const LakeOptions& options, storage::ObjectStore* given) {
    const std::string actual = Warehouse();
    if (!options.warehouse.empty() && storage::FolderUrl(options.warehouse) != actual) {
      throw InputError("this lake's warehouse is {}, and cannot be changed; leave out --warehouse", actual);
    }
    storage::ObjectStore& local = outside_store.emplace(given != nullptr ? *given : local_store);
    if (!storage::IsBucketUrl(actual)) {
      const std::string path = storage::LocalPath(actual);
      // Tables written to a folder that only this machine has would be missing for all the others.
      if (folder.empty() && !std::filesystem::is_directory(path)) {
        throw UnavailableError("this lake's warehouse is the folder {}, which this machine lacks; mount it there",
                               path);
      }
      CreateFolders(path);
      local_store.SetRoot(path);
      return local;
    }
    constexpr int64_t kMostCached = 256 << 20;
    const int64_t cached = options.memory > 0 ? std::min(options.memory / 16, kMostCached) : kMostCached;
    bucket_store = storage::OpenWarehouse(actual, local, cached);
    return *bucket_store;
  }

  storage::ObjectStore& Relocated(storage::ObjectStore& actual) {
    const std::string& recorded = catalog.GetWarehouse().url;
    return recorded == Warehouse() ? actual : relocated_store.emplace(actual, recorded, Warehouse());
  }

  std::string folder;
  std::unique_ptr<catalog::Backend> own_backend;
  catalog::Backend& backend;
  catalog::Catalog catalog;
  std::string temp_folder;
  storage::LocalStore local_store;
  std::optional<storage::OutsideBuckets> outside_store;
  std::unique_ptr<storage::ObjectStore> bucket_store;
  std::optional<storage::RelocatedStore> relocated_store;
  LeasedStore store;
  columnar::Engine engine;
  Reporter reporter;
  CommitHooks hooks;
  Lake lake;
  SmallCommits small_commits;
};

OpenedLake::OpenedLake(const LakeOptions& options, storage::ObjectStore* store, const Clock* clock,
                       catalog::Backend* backend)
    : parts_(std::make_unique<Parts>(options, store, clock, backend)) {}

OpenedLake::~OpenedLake() = default;

const Lake& OpenedLake::Get() const { return parts_->lake; }

}  // namespace moulin::table
