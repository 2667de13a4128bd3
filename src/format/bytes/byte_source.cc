#include "format/bytes/byte_source.h"

#include <algorithm>
#include <vector>

#include "common/error.h"
#include "common/text/properties.h"
#include "format/bytes/stored_bytes.h"

namespace moulin::format {
namespace {

/// By Compression.
const std::vector<std::string> kNames = {"auto", "none", "gzip", "zstd", "zlib", "zip", "bzip2"};

bool IsZstd(std::string_view head) {
  const bool is_skippable_frame = head.size() >= 4 && (head[0] & 0xF0) == 0x50 && head.substr(1, 3) == "\x2A\x4D\x18";
  return is_skippable_frame || head.starts_with("\x28\xB5\x2F\xFD");
}

bool IsBzip2(std::string_view head) {
  if (!head.starts_with("BZh") || head.size() < 4 || head[3] < '1' || head[3] > '9') return false;
  const std::string_view block = head.substr(4, 6);
  return std::string_view("1AY&SY").starts_with(block) || block == "\x17\x72\x45\x38\x50\x90";
}

}  // namespace

Compression CompressionNamed(std::string_view name) {
  return static_cast<Compression>(std::ranges::find(kNames, ParseChoice("compression", name, kNames)) - kNames.begin());
}

Compression DetectCompression(std::string_view head) {
  if (IsGzip(head)) return Compression::kGzip;
  if (IsZstd(head)) return Compression::kZstd;
  if (head.starts_with("PK\x03\x04") || head.starts_with("PK\x05\x06")) return Compression::kZip;
  if (IsBzip2(head)) return Compression::kBzip2;
  if (head.starts_with("x\x9C") || head.starts_with("x\xDA")) return Compression::kZlib;
  // Text can start with zlib's other two headers.
  if ((head.starts_with("x\x01") || head.starts_with("x^")) && StartsAsZlib(head)) return Compression::kZlib;
  return Compression::kNone;
}

std::unique_ptr<ByteSource> OpenContent(storage::ObjectReader& object, Compression compression,
                                        const Progress& progress) {
  auto stored = std::make_unique<StoredBytes>(object, progress);
  if (compression == Compression::kNone || stored->Size() == 0) return stored;
  const Compression found = DetectCompression(stored->Peek());
  if (compression == Compression::kDetect) compression = found;
  // A zlib stream with a small window has none of the usual headers.
  if (compression != found && (compression != Compression::kZlib || found != Compression::kNone)) {
    throw InputError("the option 'compression' is {}, but the file's is {}; leave the option out",
                     kNames[static_cast<size_t>(compression)], kNames[static_cast<size_t>(found)]);
  }
  switch (compression) {
    case Compression::kGzip:
    case Compression::kZlib:
      return Decompressing(std::move(stored), Codec::kGzip);
    case Compression::kZstd:
      return Decompressing(std::move(stored), Codec::kZstd);
    case Compression::kBzip2:
      return Decompressing(std::move(stored), Codec::kBzip2);
    case Compression::kZip:
      return Unzipping(std::move(stored));
    default:
      return stored;
  }
}

}  // namespace moulin::format
