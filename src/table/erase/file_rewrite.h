#pragma once

#include <map>
#include <string>
#include <vector>

#include "table/commit/new_files.h"
#include "table/erase/erased_rows.h"

namespace moulin::table {

/// By a file's path, the files that take its place. None do if it has no rows left.
using Replacements = std::map<std::string, std::vector<iceberg::DataFile>>;

/// Writes each file that loses rows again, with its other rows in their order and in the columns that they had, and
/// then each file of position deletes that names one of those.
Replacements RewriteFiles(const Lake& lake, catalog::Reader& snapshot, NewFiles& files, const ErasedRows& erased);

}  // namespace moulin::table
