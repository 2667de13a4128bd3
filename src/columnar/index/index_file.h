#pragma once

// The index of one column of one data file, as a Puffin file. Checksums tie each part to that file and column.

#include <memory>
#include <string>

#include "columnar/rows/pruning.h"

namespace moulin::columnar {

enum class IndexKind : uint8_t { kBloom, kBitmap };

/// `source` reads `data`. A file with too many distinct values for a bitmap index gets a Bloom index.
std::string BuildIndexFile(const RowSource& source, const iceberg::DataFile& data, const iceberg::Field& column,
                           IndexKind kind);

/// An index file that may be missing, half written or damaged. It then tells nothing. The arguments must outlive it.
class IndexFile {
 public:
  IndexFile(Engine& engine, std::string url, const iceberg::DataFile& data, const iceberg::Field& column)
      : engine_(engine), url_(std::move(url)), data_(data), column_(column) {}

  const std::string& Url() const { return url_; }

  /// The rows that may have one of `values`. Null if it cannot tell.
  std::shared_ptr<const Positions> Find(const ValueSet& values) const;

  /// Whether it is there, and no lookup of this process has found it damaged. Reads only its directory, and that once.
  bool IsSound() const;
  /// Puts these bytes in the place of whatever is there.
  void Replace(std::string_view bytes) const;

 private:
  struct Directory;

  /// Null if the file is not sound.
  std::shared_ptr<const Directory> Load(std::unique_ptr<storage::ObjectReader>& reader) const;

  Engine& engine_;
  std::string url_;
  const iceberg::DataFile& data_;
  const iceberg::Field& column_;
};

}  // namespace moulin::columnar
