#pragma once

// The order of files that wait together.

#include <optional>
#include <span>
#include <string>

#include "pipe/copy.h"

namespace moulin::pipe {

/// As the option 'order' says, and by name without it.
void SortFiles(const FileFormat& format, std::span<storage::ObjectInfo> files);

struct DoubtOfOrder {
  /// The first file whose place is in doubt. Those before it load the same either way.
  size_t place = 0;
  std::string reason;
};

/// Without the option 'order', finds two files that share a key, and whose names and times clearly disagree about
/// which is first. `files` are in name order, and `as_first_seen` are the same with the times that count. It reads
/// only those files that disagree with some other, and leaves the transaction as it is.
std::optional<DoubtOfOrder> FindDoubtOfOrder(table::Transaction& transaction, const Copy& copy, const Volume& volume,
                                             std::span<const storage::ObjectInfo> files,
                                             std::span<const storage::ObjectInfo> as_first_seen,
                                             const LoadHooks& hooks);

}  // namespace moulin::pipe
