#pragma once

#include <set>
#include <vector>

#include "dynamic/model/dynamic_table.h"

namespace moulin::erase {

/// The tables that an erasure reaches, as one snapshot has them.
struct Scope {
  /// Throws InputError if the table has been dropped.
  Scope(catalog::Reader& snapshot, ObjectId table);

  /// Those that are rewritten.
  std::set<ObjectId> Tables() const;
  /// Waits until nothing refreshes, maintains or writes them.
  std::vector<std::unique_ptr<catalog::Lease>> TakeLocks(const table::Lake& lake) const;

  catalog::TableRecord root;
  /// Its owner's dropped tables that had its name, and a mirror's unfinished copy of it.
  std::vector<catalog::TableRecord> namesakes;
  /// In order, and with the root first if that is one.
  std::vector<dynamic::DynamicTable> derived;
  /// All other dropped tables.
  std::vector<catalog::TableRecord> dropped;
};

}  // namespace moulin::erase
