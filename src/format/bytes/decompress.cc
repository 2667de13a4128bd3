// libarchive could read gzip and zstd too, but it does not check gzip's checksum.

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "common/error.h"
#include "format/bytes/limits.h"
#include "format/bytes/stored_bytes.h"

namespace moulin::format {
namespace {

/// Feeds a codec, and checks that the file ends where a stream does.
class Decompressor : public ByteSource {
 public:
  explicit Decompressor(std::unique_ptr<StoredBytes> stored) : stored_(std::move(stored)) {}

  bool AppendTo(std::string& bytes) final {
    // In steps, so that a small file does not pay for clearing a whole block.
    constexpr size_t kStep = 32 << 10;
    const size_t start = bytes.size();
    while (bytes.size() - start < kBlockBytes) {
      if (input_.empty()) {
        block_.clear();
        stored_->AppendTo(block_);
        input_ = block_;
      }
      const bool starved = input_.empty();
      if (starved && !in_stream_) break;
      bytes.resize(bytes.size() + kStep);
      std::span<char> room = std::span(bytes).last(kStep);
      in_stream_ = Decode(input_, room, in_stream_);
      bytes.resize(bytes.size() - room.size());
      if (starved && in_stream_ && room.size() == kStep) throw InputError("the compressed data is cut short");
    }
    return bytes.size() > start;
  }

 protected:
  /// Takes what it uses off the front of `input` and `room`. Returns whether a stream is still open.
  virtual bool Decode(std::string_view& input, std::span<char>& room, bool in_stream) = 0;

 private:
  std::unique_ptr<StoredBytes> stored_;
  std::string block_;
  std::string_view input_;
  bool in_stream_ = true;
};

class ZlibStream {
 public:
  ZlibStream() {
    constexpr int kEitherHeader = 32;
    if (inflateInit2(&stream_, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  }
  ZlibStream(const ZlibStream&) = delete;
  ~ZlibStream() { inflateEnd(&stream_); }

  int Inflate(std::string_view& input, std::span<char>& room) {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(room.data());
    stream_.avail_out = room.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    input.remove_prefix(input.size() - stream_.avail_in);
    room = room.last(stream_.avail_out);
    return status;
  }

  void Reset() { inflateReset(&stream_); }
  std::string_view Message() const { return stream_.msg == nullptr ? "it needs a dictionary" : stream_.msg; }

 private:
  z_stream stream_{};
};

class Inflater final : public Decompressor {
 public:
  using Decompressor::Decompressor;

 protected:
  bool Decode(std::string_view& input, std::span<char>& room, bool in_stream) override {
    if (!in_stream) {
      // Some writers fill their last block with zeros.
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));
      if (input.empty()) return false;
      stream_.Reset();
    }
    const int status = stream_.Inflate(input, room);
    if (status == Z_OK || status == Z_BUF_ERROR || status == Z_STREAM_END) return status != Z_STREAM_END;
    throw InputError("the compressed data is damaged: {}", stream_.Message());
  }

 private:
  ZlibStream stream_;
};

class ZstdDecoder final : public Decompressor {
 public:
  using Decompressor::Decompressor;

 protected:
  bool Decode(std::string_view& input, std::span<char>& room, bool /*in_stream*/) override {
    if (!context_) throw std::bad_alloc();
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{room.data(), room.size(), 0};
    const size_t status = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_isError(status) != 0) throw InputError("the zstd data cannot be read: {}", ZSTD_getErrorName(status));
    input.remove_prefix(in.pos);
    room = room.subspan(out.pos);
    return status != 0;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace

std::unique_ptr<ByteSource> Inflating(std::unique_ptr<StoredBytes> stored) {
  return std::make_unique<Inflater>(std::move(stored));
}

std::unique_ptr<ByteSource> Unzstding(std::unique_ptr<StoredBytes> stored) {
  return std::make_unique<ZstdDecoder>(std::move(stored));
}

bool StartsAsZlib(std::string_view head) {
  constexpr size_t kConvincingBytes = 64;
  std::string output(4096, '\0');
  std::span<char> room(output);
  const int status = ZlibStream().Inflate(head, room);
  return status == Z_STREAM_END || (status == Z_OK && output.size() - room.size() >= kConvincingBytes);
}

}  // namespace moulin::format
