#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "columnar/engine/engine.h"
#include "iceberg/manifest.h"

namespace duckdb_parquet {
class ColumnChunk;
class ColumnMetaData;
class SchemaElement;
}  // namespace duckdb_parquet

namespace moulin::columnar {

/// Some bytes of a file.
struct Stretch {
  int64_t begin = 0;
  int64_t end = 0;
};

/// Where a column chunk lies, with its dictionary.
Stretch StretchOf(const duckdb_parquet::ColumnMetaData& chunk);

/// Bytes that have been read, and what keeps them.
struct HeldBytes {
  int64_t begin = 0;
  std::string_view bytes;
  std::shared_ptr<const void> owner;

  bool Has(Stretch stretch) const { return stretch.begin >= begin && stretch.end <= begin + std::ssize(bytes); }
  std::string_view Of(Stretch stretch) const {
    return bytes.substr(stretch.begin - begin, stretch.end - stretch.begin);
  }
};

/// A Parquet file that Moulin wrote, with its footer. All that is read of it has passed its checksums. Methods throw
/// CorruptError, or one of Thrift's exceptions, if it is damaged. For one thread.
class PagedFile {
 public:
  /// A top-level column that ChunkReader can read as the type that was asked for.
  struct Column {
    /// Its place among the chunks of a row group.
    size_t chunk = 0;
    const duckdb_parquet::SchemaElement* element = nullptr;
  };

  static bool IsOne(std::string_view url);

  /// It must have the `size` and the `rows` that its manifest gives. It is opened only for what the cache lacks.
  PagedFile(Engine& engine, std::string url, int64_t size, int64_t rows);
  PagedFile(Engine& engine, const iceberg::DataFile& file)
      : PagedFile(engine, file.path, file.size, file.record_count) {}
  ~PagedFile();

  const std::string& Url() const { return url_; }
  /// Whether each read is a request to a bucket.
  bool IsDistant() const { return distant_; }

  size_t Groups() const;
  /// Whether it was written in the order of its table's key.
  bool IsSorted(size_t group) const;
  /// `group` may be one past the last.
  int64_t FirstRowOf(size_t group) const;
  const duckdb_parquet::ColumnChunk& Chunk(size_t group, const Column& column) const;

  bool Has(FieldId id) const;
  /// Absent if the file lacks it, or has it nested, in another type or under a codec that only DuckDB reads.
  std::optional<Column> Find(const iceberg::Field& field) const;

  /// The blocks that hold `stretch`, or what Fetch has cached from its start on.
  HeldBytes Read(Stretch stretch);
  /// Reads stretches into the cache, with one request for those that are near each other.
  void Fetch(std::vector<Stretch> stretches);
  /// Names what starts at this byte.
  std::string CacheKey(int64_t begin) const;

 private:
  struct Footer;

  storage::ObjectReader& Reader();
  std::shared_ptr<const Footer> ReadFooter();

  Engine& engine_;
  std::string url_;
  int64_t size_;
  bool distant_;
  std::unique_ptr<storage::ObjectReader> reader_;
  std::shared_ptr<const Footer> footer_;
  /// The columns of a small file share their blocks.
  HeldBytes last_read_;
};

}  // namespace moulin::columnar
