#include <mz.h>
#include <mz_strm.h>
#include <mz_zip.h>

#include "common/error.h"
#include "format/bytes/characters.h"
#include "format/bytes/limits.h"
#include "format/bytes/stored_bytes.h"

namespace moulin::format {
namespace {

/// A stored file as a stream of minizip's.
class ZipInput : public mz_stream {
 public:
  explicit ZipInput(std::unique_ptr<StoredBytes> stored) : mz_stream{&calls_}, stored_(std::move(stored)) {}

  /// Throws the store's failure, which cannot pass through the library's C.
  void CheckStore() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  static ZipInput& Of(void* stream) { return *static_cast<ZipInput*>(static_cast<mz_stream*>(stream)); }

  int32_t Read(std::span<char> buffer) {
    size_t done = 0;
    try {
      while (done < buffer.size() && position_ < stored_->Size()) {
        if (position_ < block_start_ || position_ >= block_start_ + std::ssize(block_)) {
          stored_->Seek(block_start_ = position_);
          block_.clear();
          if (!stored_->AppendTo(block_)) break;
        }
        const size_t count = block_.copy(&buffer[done], buffer.size() - done, position_ - block_start_);
        done += count;
        position_ += static_cast<int64_t>(count);
      }
    } catch (...) {
      failure_ = std::current_exception();
      return MZ_READ_ERROR;
    }
    return static_cast<int32_t>(done);
  }

  int32_t Seek(int64_t offset, int32_t origin) {
    const int64_t from = origin == MZ_SEEK_SET ? 0 : origin == MZ_SEEK_CUR ? position_ : stored_->Size();
    if (offset < -from || offset > stored_->Size() - from) return MZ_SEEK_ERROR;
    position_ = from + offset;
    return MZ_OK;
  }

  mz_stream_vtbl calls_{
      .is_open = [](void* /*stream*/) -> int32_t { return MZ_OK; },
      .read = [](void* stream, void* buffer,
                 int32_t size) { return Of(stream).Read({static_cast<char*>(buffer), static_cast<size_t>(size)}); },
      .tell = [](void* stream) { return Of(stream).position_; },
      .seek = [](void* stream, int64_t offset, int32_t origin) { return Of(stream).Seek(offset, origin); }};
  std::unique_ptr<StoredBytes> stored_;
  std::string block_;
  int64_t block_start_ = 0;
  int64_t position_ = 0;
  std::exception_ptr failure_;
};

struct CloseZip {
  void operator()(void* zip) const {
    mz_zip_close(zip);
    mz_zip_delete(&zip);
  }
};

/// It starts from the directory at the archive's end, so it notices when the end is missing.
class Unzipped final : public ByteSource {
 public:
  explicit Unzipped(std::unique_ptr<StoredBytes> stored) : input_(std::move(stored)) {
    if (!zip_) throw std::bad_alloc();
    Check(mz_zip_open(zip_.get(), static_cast<mz_stream*>(&input_), MZ_OPEN_MODE_READ));
    const std::optional<int64_t> entry = FindOnlyFile();
    if (!entry) return;
    Check(mz_zip_goto_entry(zip_.get(), *entry));
    if ((Entry().flag & MZ_ZIP_FLAG_ENCRYPTED) != 0) throw InputError("the archive is encrypted; unpack it first");
    left_ = Entry().uncompressed_size;
    expected_crc_ = Entry().crc;
    Check(mz_zip_entry_read_open(zip_.get(), 0, nullptr));
    reading_ = true;
  }

  bool AppendTo(std::string& bytes) override {
    constexpr int32_t kStep = 32 << 10;
    const size_t start = bytes.size();
    while (reading_ && bytes.size() - start < kBlockBytes) {
      const size_t at = bytes.size();
      bytes.resize(at + kStep);
      const int32_t count = mz_zip_entry_read(zip_.get(), &bytes[at], kStep);
      Check(std::min(count, 0));
      bytes.resize(at + count);
      // The library checks the sum only if all of the input was used, so not for data that ends early.
      crc_ = Crc32(std::string_view(bytes).substr(at), crc_);
      left_ -= count;
      reading_ = count > 0;
      if (!reading_ && (left_ != 0 || crc_ != expected_crc_)) Check(MZ_CRC_ERROR);
    }
    return bytes.size() > start;
  }

 private:
  /// Passes over folders, and what a desktop adds to an archive unasked.
  std::optional<int64_t> FindOnlyFile() {
    std::optional<int64_t> found;
    std::string first;
    uint64_t entries = 0;
    Check(mz_zip_get_number_entry(zip_.get(), &entries));
    for (uint64_t i = 0; i < entries; ++i) {
      Check(i == 0 ? mz_zip_goto_first_entry(zip_.get()) : mz_zip_goto_next_entry(zip_.get()));
      const std::string_view path = Entry().filename;
      if (path == "[Content_Types].xml" || path.starts_with("xl/") || path.starts_with("docProps/")) {
        throw InputError("this is a workbook; save its sheet as CSV");
      }
      if (mz_zip_entry_is_dir(zip_.get()) == MZ_OK || mz_zip_entry_is_symlink(zip_.get()) == MZ_OK ||
          path.substr(path.rfind('/') + 1).starts_with('.') || path.starts_with("__MACOSX/")) {
        continue;
      }
      if (found)
        throw InputError("the archive holds both {} and {}; put one file in each archive", Shown(first), Shown(path));
      found = mz_zip_get_entry(zip_.get());
      first = path;
    }
    return found;
  }

  const mz_zip_file& Entry() const {
    mz_zip_file* entry = nullptr;
    Check(mz_zip_entry_get_info(zip_.get(), &entry));
    return *entry;
  }

  void Check(int32_t status) const {
    input_.CheckStore();
    if (status == MZ_OK) return;
    if (status == MZ_SUPPORT_ERROR)
      throw InputError("the archive's method of compression is not supported; zip it again with deflate");
    throw InputError("the compressed data is cut short or damaged; make the archive again");
  }

  ZipInput input_;
  std::unique_ptr<void, CloseZip> zip_{mz_zip_create()};
  bool reading_ = false;
  int64_t left_ = 0;
  uint32_t crc_ = 0;
  uint32_t expected_crc_ = 0;
};

}  // namespace

std::unique_ptr<ByteSource> Unzipping(std::unique_ptr<StoredBytes> stored) {
  return std::make_unique<Unzipped>(std::move(stored));
}

}  // namespace moulin::format
