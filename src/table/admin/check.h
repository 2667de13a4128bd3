#pragma once

#include <string>
#include <vector>

#include "table/lake/lake.h"

namespace moulin::table {

struct CheckReport {
  int64_t files = 0;
  int64_t rows = 0;
  /// Each names a file or a key and what is wrong with it. Empty for a sound table.
  std::vector<std::string> problems;
  /// Of damaged files that no reader needs: indexes, and earlier metadata files.
  std::vector<std::string> warnings;
};

/// Reads a whole table and verifies it: every file of every retained snapshot has its size and checksums, or, if it is
/// another engine's, decodes; so do statistics and indexes; the current ones have the rows, partition and bounds that
/// their manifests give; summaries add up; position deletes point at rows; and no key has two live rows.
CheckReport CheckTable(const Lake& lake, const catalog::TableRecord& record);

}  // namespace moulin::table
