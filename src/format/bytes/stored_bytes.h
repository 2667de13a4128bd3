#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/compression.h"
#include "format/bytes/byte_source.h"

namespace moulin::format {

/// A file as it is stored, a block at a time.
class StoredBytes final : public ByteSource {
 public:
  StoredBytes(storage::ObjectReader& object, const Progress& progress) : object_(object), progress_(progress) {}

  bool AppendTo(std::string& bytes) override;
  /// The first block, which AppendTo still gives. Call it before any other.
  std::string_view Peek();

  int64_t Size() const { return object_.Info().size; }
  int64_t Position() const { return position_; }
  void Seek(int64_t position);

 private:
  storage::ObjectReader& object_;
  const Progress& progress_;
  std::string peeked_;
  int64_t position_ = 0;
  int64_t reported_ = 0;
};

// Each of these throws InputError, at once or while reading, if the stream is damaged or cut short.

/// Reads any number of streams.
std::unique_ptr<ByteSource> Decompressing(std::unique_ptr<StoredBytes> stored, Codec codec);
/// Reads the one file in a zip archive.
std::unique_ptr<ByteSource> Unzipping(std::unique_ptr<StoredBytes> stored);

/// Whether `head` decodes as the start of a zlib stream.
bool StartsAsZlib(std::string_view head);

}  // namespace moulin::format
