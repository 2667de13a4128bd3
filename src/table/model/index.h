#pragma once

// A table's indexes. Each is a property of the base store, and a folder with one file for each data file. An index
// file is named after its data file, and no metadata lists it, so other engines see nothing of it.

#include <string>
#include <vector>

#include "columnar/index/index_file.h"
#include "iceberg/metadata.h"

namespace moulin::table {

inline constexpr std::string_view kIndexPrefix = "moulin.index.";

struct Index {
  /// Names its property and its folder. Never reused.
  std::string id;
  std::string name;
  columnar::IndexKind kind = columnar::IndexKind::kBloom;
  FieldId column;
  /// Made, and in time dropped, by the optimizing service.
  bool automatic = false;

  /// "BLOOM" or "BITMAP".
  std::string KindName() const;
  std::string Property() const { return std::string(kIndexPrefix) + id; }
  std::string Encode() const;
};

/// By name.
std::vector<Index> IndexesOf(const iceberg::TableMetadata& base);

/// Ends in a slash.
std::string IndexFolder(const iceberg::TableMetadata& base, const Index& index);

std::string IndexUrl(const iceberg::TableMetadata& base, const Index& index, const std::string& data_path);

/// The URLs that the index files of a data file of the base store have, if they exist.
std::vector<std::string> IndexFilesOf(const iceberg::TableMetadata& base, const std::string& data_path);

}  // namespace moulin::table
