#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "columnar/rows/row_buffer.h"
#include "iceberg/literal.h"
#include "iceberg/manifest.h"

namespace moulin::columnar {

struct ParquetCodec {
  std::string name = "zstd";  ///< One of CodecNames().
  int level = 1;              ///< For zstd.
};

const std::vector<std::string>& CodecNames();

/// What is known of one primitive column over some rows. The bounds are whole, leave out NaN, and are NULL if unknown.
struct ColumnSummary {
  int64_t size = 0;
  int64_t nulls = 0;
  int64_t nans = 0;
  iceberg::Literal lower;
  iceberg::Literal upper;
  bool unbounded = false;  ///< There are values that the bounds do not cover.
};

/// One row group, compressed in memory and not yet part of a file, so that groups can be encoded side by side.
class EncodedRowGroup {
 public:
  EncodedRowGroup(Engine& engine, const RowBuffer& rows, const ParquetCodec& codec);
  ~EncodedRowGroup();

 private:
  friend class ParquetFileWriter;
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

inline constexpr int64_t kRowGroupRows = 122'880;

/// Joins row groups of the same columns into a Parquet file with Iceberg's field ids. For one thread at a time.
class ParquetFileWriter {
 public:
  ParquetFileWriter(Engine& engine, const std::string& url);
  /// For a file that is not the lake's. Its result has no path.
  explicit ParquetFileWriter(std::unique_ptr<storage::ObjectWriter> out);
  ~ParquetFileWriter();

  void Append(const EncodedRowGroup& group);
  int64_t Size() const { return file_.size; }
  /// Of the top-level primitive columns.
  const std::map<FieldId, ColumnSummary>& Summaries() const { return summaries_; }

  /// Needs at least one group. The result has the path, the sizes and the split offsets.
  iceberg::DataFile Finish();

 private:
  struct Footer;
  std::unique_ptr<storage::ObjectWriter> out_;
  std::unique_ptr<Footer> footer_;
  iceberg::DataFile file_;
  std::map<FieldId, ColumnSummary> summaries_;
};

}  // namespace moulin::columnar
