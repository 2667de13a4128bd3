#include "columnar/engine/store_file_system.h"

#include "columnar/engine/block_checksums.h"
#include "columnar/engine/reader_file_system.h"
#include "common/error.h"
#include "common/threads/scan_meter.h"
#include "storage/url.h"

namespace moulin::columnar {
namespace {

using duckdb::FileHandle;

constexpr std::string_view kScheme = "moulin-store://";

class StoreFile final : public FileHandle {
 public:
  StoreFile(duckdb::FileSystem& system, const std::string& name, std::unique_ptr<storage::ObjectReader> opened)
      : FileHandle(system, name, duckdb::FileFlags::FILE_FLAGS_READ), reader(std::move(opened)) {}
  void Close() override {}

  std::unique_ptr<storage::ObjectReader> reader;
};

class StoreFileSystem final : public ReaderFileSystem {
 public:
  explicit StoreFileSystem(Engine& engine) : engine_(engine) {}

  std::string GetName() const override { return "MoulinStore"; }
  bool CanHandleFile(const std::string& path) override { return path.starts_with(kScheme); }
  /// Of a file that is not, DuckDB reads whole column chunks at once.
  bool OnDiskFile(FileHandle& handle) override { return !storage::IsBucketUrl(ReaderOf(handle).Info().url); }

  duckdb::unique_ptr<FileHandle> OpenFile(const std::string& path, duckdb::FileOpenFlags flags,
                                          duckdb::optional_ptr<duckdb::FileOpener> /*opener*/) override {
    if (flags.OpenForWriting()) throw InputError("{} can only be read", path);
    const std::string url = path.substr(kScheme.size());
    return duckdb::make_uniq<StoreFile>(*this, path, OpenVerified(engine_.Store(), engine_.Cached(), url));
  }

  void Read(FileHandle& handle, void* buffer, int64_t size, duckdb::idx_t offset) override {
    ScanMeter::CountBytes(size);
    ReaderFileSystem::Read(handle, buffer, size, offset);
  }

 protected:
  storage::ObjectReader& ReaderOf(FileHandle& handle) const override { return *handle.Cast<StoreFile>().reader; }

 private:
  Engine& engine_;
};

}  // namespace

void RegisterStoreFileSystem(Engine& engine) {
  engine.Database().GetFileSystem().RegisterSubSystem(duckdb::make_uniq<StoreFileSystem>(engine));
}

std::string DuckDbPath(const std::string& url) { return std::string(kScheme) + url; }

}  // namespace moulin::columnar
