#pragma once

#include <cstddef>

namespace moulin::format {

/// Of a CSV row or a JSON object, as UTF-8.
inline constexpr size_t kMaxRowBytes = 64 << 20;
inline constexpr size_t kMaxColumns = 10'000;
/// Of objects and arrays in JSON, and of nested types.
inline constexpr size_t kMaxDepth = 200;
/// Of a stripe's dictionary, or one column of a batch of rows.
inline constexpr size_t kMaxOrcBufferBytes = 1 << 30;

// A file's bad rows are all counted, but only so much of them is kept.
inline constexpr size_t kMaxBadRows = 100'000;
inline constexpr size_t kMaxBadRowsBytes = 64 << 20;
inline constexpr size_t kMaxRawBytes = 1 << 20;

/// About how much text one thread takes at a time.
inline constexpr size_t kBlockBytes = 1 << 20;

}  // namespace moulin::format
