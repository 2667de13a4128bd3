#pragma once

// The largest numbers that are taken from metadata. Each is far past any real table's, and leaves room for the sums and
// successors that readers and commits work out.

#include <algorithm>
#include <cstdint>

namespace moulin::iceberg {

/// The rows, values or bytes of one file.
inline constexpr int64_t kMaxInFile = int64_t{1} << 44;
/// The rows of one manifest.
inline constexpr int64_t kMaxInManifest = int64_t{1} << 50;
inline constexpr int64_t kMaxSequenceNumber = int64_t{1} << 60;
/// Of a schema, a partition spec, a partition field or a sort order.
inline constexpr int32_t kMaxId = 1 << 30;
/// The spec reserves the ids above this.
inline constexpr int32_t kMaxFieldId = INT32_MAX - 200;
/// Milliseconds before or after 1970, which fit in 64 bits as microseconds too.
inline constexpr int64_t kMaxTimestamp = int64_t{1} << 52;

/// The most that is unpacked in one piece: a metadata JSON, or a block of a manifest or a manifest list.
inline constexpr size_t kMaxUnpacked = size_t{256} << 20;

/// The most that a metadata file of this size may decompress to. Far above what any writer reaches.
inline size_t ExpansionLimit(size_t file_size) {
  constexpr size_t kMebibyte = size_t{1} << 20;
  return std::min((32 * kMebibyte) + (256 * file_size), 2048 * kMebibyte);
}

}  // namespace moulin::iceberg
