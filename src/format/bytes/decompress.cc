#include "common/error.h"
#include "format/bytes/limits.h"
#include "format/bytes/stored_bytes.h"

namespace moulin::format {
namespace {

/// Feeds a codec, and checks that the file ends where a stream does.
class Decompressed final : public ByteSource {
 public:
  Decompressed(std::unique_ptr<StoredBytes> stored, Codec codec)
      : stored_(std::move(stored)), decompressor_(Decompressor::For(codec)) {}

  bool AppendTo(std::string& bytes) override {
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
      if (!in_stream_) {
        if (starved) break;
        // Some writers fill their last block with zeros.
        input_.remove_prefix(std::min(input_.find_first_not_of('\0'), input_.size()));
        if (input_.empty()) continue;
      }
      bytes.resize(bytes.size() + kStep);
      std::span<char> room = std::span(bytes).last(kStep);
      try {
        in_stream_ = !decompressor_->Decode(input_, room);
      } catch (const CorruptError& error) {
        // It is the user's file, and not one of the lake's.
        throw InputError("{}", error.what());
      }
      bytes.resize(bytes.size() - room.size());
      if (starved && in_stream_ && room.size() == kStep) throw InputError("the compressed data is cut short");
    }
    return bytes.size() > start;
  }

 private:
  std::unique_ptr<StoredBytes> stored_;
  std::unique_ptr<Decompressor> decompressor_;
  std::string block_;
  std::string_view input_;
  bool in_stream_ = true;
};

}  // namespace

std::unique_ptr<ByteSource> Decompressing(std::unique_ptr<StoredBytes> stored, Codec codec) {
  return std::make_unique<Decompressed>(std::move(stored), codec);
}

bool StartsAsZlib(std::string_view head) {
  constexpr size_t kConvincingBytes = 64;
  std::string output(4096, '\0');
  std::span<char> room(output);
  try {
    return Decompressor::For(Codec::kGzip)->Decode(head, room) || output.size() - room.size() >= kConvincingBytes;
  } catch (const CorruptError&) {
    return false;
  }
}

}  // namespace moulin::format
