#include <archive.h>
#include <archive_entry.h>

#include <exception>

#include "common/error.h"
#include "format/bytes/characters.h"
#include "format/bytes/limits.h"
#include "format/bytes/stored_bytes.h"

namespace moulin::format {
namespace {

/// Not a folder, nor what a desktop adds to an archive unasked.
bool IsData(archive_entry* entry, std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return archive_entry_filetype(entry) == AE_IFREG && !name.starts_with('.') && !path.starts_with("__MACOSX/");
}

class Unarchiver final : public ByteSource {
 public:
  Unarchiver(std::unique_ptr<StoredBytes> stored, Compression compression)
      : stored_(std::move(stored)), is_zip_(compression == Compression::kZip) {
    if (!archive_) throw std::bad_alloc();
    if (is_zip_) {
      // This reader starts from the directory at the archive's end, so it notices when the end is missing.
      archive_read_support_format_zip_seekable(archive_.get());
      archive_read_set_seek_callback(archive_.get(), OnSeek);
    } else {
      archive_read_support_filter_bzip2(archive_.get());
      archive_read_support_format_raw(archive_.get());
      archive_read_support_format_empty(archive_.get());
    }
    archive_read_set_read_callback(archive_.get(), OnRead);
    archive_read_set_callback_data(archive_.get(), this);
    if (archive_read_open1(archive_.get()) != ARCHIVE_OK) Fail();
    if (!is_zip_ && archive_filter_code(archive_.get(), 0) != ARCHIVE_FILTER_BZIP2) Fail();
    reading_ = NextFile();
  }

  bool AppendTo(std::string& bytes) override {
    constexpr size_t kStep = 32 << 10;
    const size_t start = bytes.size();
    while (reading_ && bytes.size() - start < kBlockBytes) {
      const size_t at = bytes.size();
      bytes.resize(at + kStep);
      const la_ssize_t count = archive_read_data(archive_.get(), &bytes[at], kStep);
      if (count < 0) Fail();
      bytes.resize(at + count);
      reading_ = count > 0;
      if (const std::string first = path_; !reading_ && is_zip_ && NextFile()) {
        throw InputError("the archive holds both {} and {}; put one file in each archive", Shown(first), Shown(path_));
      }
    }
    return bytes.size() > start;
  }

 private:
  static la_ssize_t OnRead(archive* /*archive*/, void* data, const void** buffer) {
    auto& self = *static_cast<Unarchiver*>(data);
    try {
      self.block_.clear();
      self.stored_->AppendTo(self.block_);
    } catch (...) {
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
    *buffer = self.block_.data();
    return std::ssize(self.block_);
  }

  static la_int64_t OnSeek(archive* /*archive*/, void* data, la_int64_t offset, int whence) {
    StoredBytes& stored = *static_cast<Unarchiver*>(data)->stored_;
    if (whence != SEEK_SET) offset += whence == SEEK_END ? stored.Size() : stored.Position();
    if (offset < 0) return ARCHIVE_FATAL;
    stored.Seek(offset);
    return offset;
  }

  bool NextFile() {
    while (true) {
      archive_entry* entry = nullptr;
      const int status = archive_read_next_header(archive_.get(), &entry);
      if (failure_ || status < ARCHIVE_WARN) Fail();
      if (status == ARCHIVE_EOF) return false;
      const char* path = archive_entry_pathname(entry);
      path_ = path == nullptr ? "" : path;
      if (path_ == "[Content_Types].xml" || path_.starts_with("xl/") || path_.starts_with("docProps/")) {
        throw InputError("this is a workbook; save its sheet as CSV");
      }
      if (IsData(entry, path_)) return true;
    }
  }

  [[noreturn]] void Fail() const {
    if (failure_) std::rethrow_exception(failure_);
    const char* reason = archive_error_string(archive_.get());
    throw InputError("the compressed data is cut short or cannot be read: {}",
                     Printable(reason == nullptr ? "it ends early" : Strip(reason), 200));
  }

  std::unique_ptr<StoredBytes> stored_;
  std::string block_;
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(), archive_read_free};
  bool is_zip_;
  bool reading_ = false;
  std::string path_;
  /// The store's, which cannot pass through libarchive's C.
  std::exception_ptr failure_;
};

}  // namespace

std::unique_ptr<ByteSource> Unarchiving(std::unique_ptr<StoredBytes> stored, Compression compression) {
  return std::make_unique<Unarchiver>(std::move(stored), compression);
}

}  // namespace moulin::format
