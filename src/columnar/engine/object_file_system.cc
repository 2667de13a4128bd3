#include "columnar/engine/object_file_system.h"

#include "columnar/engine/reader_file_system.h"

namespace moulin::columnar {
namespace {

using duckdb::FileHandle;

constexpr const char* kPath = "moulin-object://input";
constexpr const char* kReaderOption = "moulin_reader";

class ObjectFile final : public FileHandle {
 public:
  ObjectFile(duckdb::FileSystem& system, storage::ObjectReader& opened)
      : FileHandle(system, kPath, duckdb::FileFlags::FILE_FLAGS_READ), reader(opened) {}
  void Close() override {}

  storage::ObjectReader& reader;
};

class ObjectFileSystem final : public ReaderFileSystem {
 public:
  std::string GetName() const override { return "MoulinObject"; }
  bool CanHandleFile(const std::string& path) override { return path == kPath; }
  bool OnDiskFile(FileHandle& /*handle*/) override { return true; }

 protected:
  bool SupportsOpenFileExtended() const override { return true; }

  duckdb::unique_ptr<FileHandle> OpenFileExtended(const duckdb::OpenFileInfo& file, duckdb::FileOpenFlags /*flags*/,
                                                  duckdb::optional_ptr<duckdb::FileOpener> /*opener*/) override {
    if (!file.extended_info || !file.extended_info->options.contains(kReaderOption)) {
      throw duckdb::IOException("there is no such file");
    }
    const uintptr_t address = file.extended_info->options.at(kReaderOption).GetPointer();
    return duckdb::make_uniq<ObjectFile>(*this, *std::bit_cast<storage::ObjectReader*>(address));
  }

  storage::ObjectReader& ReaderOf(FileHandle& handle) const override { return handle.Cast<ObjectFile>().reader; }
};

}  // namespace

void RegisterObjectFileSystem(duckdb::DuckDB& database) {
  database.GetFileSystem().RegisterSubSystem(duckdb::make_uniq<ObjectFileSystem>());
}

duckdb::OpenFileInfo DuckDbFile(storage::ObjectReader& object) {
  duckdb::OpenFileInfo file(kPath);
  file.extended_info = duckdb::make_shared_ptr<duckdb::ExtendedOpenFileInfo>();
  file.extended_info->options[kReaderOption] = duckdb::Value::POINTER(std::bit_cast<uintptr_t>(&object));
  return file;
}

}  // namespace moulin::columnar
