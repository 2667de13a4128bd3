#pragma once

#include <cstdint>

#include "iceberg/schema.h"

namespace duckdb {
class ParquetWriter;
class PrimitiveColumnWriterState;
}  // namespace duckdb

namespace moulin::columnar {

/// The zstd level that WriteNumberPages stands in for. Whoever asks for a higher one wants small files more than fast
/// ones.
constexpr int kNumberPagesLevel = 1;

/// Whether a column chunk is of numbers, and long enough for WriteNumberPages to be worth its trial.
bool HasNumberPages(const iceberg::Type& type, int64_t rows);

/// Writes to `sink`, with zstd, the pages of a chunk that was finished uncompressed, and amends the chunk's metadata.
///
/// In plain numbers zstd finds a short match in nearly every value, as their high bytes agree. Unless the values follow
/// a pattern, the matches save little over Huffman codes alone, which are written four times and read twice as fast. So
/// a page goes without matches if a sample says that it can. Either way its pages are ordinary zstd frames.
void WriteNumberPages(duckdb::PrimitiveColumnWriterState& chunk, duckdb::ParquetWriter& sink);

}  // namespace moulin::columnar
