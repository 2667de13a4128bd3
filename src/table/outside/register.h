#pragma once

#include <string>
#include <vector>

#include "table/outside/foreign_files.h"

namespace moulin::table {

struct Registered {
  TablePtr table;
  /// What could not be kept, in words for the user.
  std::vector<std::string> left_out;
};

/// Makes an existing Iceberg table, as one metadata file has it, a table without a key, and commits that. Its metadata
/// is copied into the warehouse. Its data and delete files stay where they are, and are never changed or deleted. The
/// snapshots that led to its current one become its transactions. Throws InputError if it cannot be read rightly.
Registered RegisterTable(const Lake& lake, const catalog::Name& name, const std::string& metadata_location,
                         const UrlCheck& check);

}  // namespace moulin::table
