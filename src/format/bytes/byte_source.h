#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "storage/object_store.h"

namespace moulin::format {

/// Bytes in order, for one thread at a time.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  /// Appends the next bytes, at most a few times kBlockBytes. False, with none appended, at the end.
  /// Throws InputError if they are damaged or cut short.
  virtual bool AppendTo(std::string& bytes) = 0;
};

enum class Compression : uint8_t { kDetect, kNone, kGzip, kZstd, kZlib, kZip, kBzip2 };

/// Throws InputError unless `name` is a value of the option `compression`.
Compression CompressionNamed(std::string_view name);

using Progress = std::function<void(int64_t bytes)>;

/// The content of `object`, decompressed. `object` and `progress`, which may be empty, must outlive the result.
std::unique_ptr<ByteSource> OpenContent(storage::ObjectReader& object, Compression compression,
                                        const Progress& progress);

/// The compression of a file that starts with `head`.
Compression DetectCompression(std::string_view head);

}  // namespace moulin::format
