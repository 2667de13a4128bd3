#pragma once

// The order of files.

#include <map>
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

/// Knows the new files that come too late: files that follow them by name, and clearly by time, have been loaded. It
/// refers to what it is given.
class LateFiles {
 public:
  LateFiles(table::Transaction& transaction, const Copy& copy, const Volume& volume, const LoadHooks& hooks);

  /// Whether it is one, and has a key that has been written since the first of those.
  bool WouldUndoOthers(const storage::ObjectInfo& file);

 private:
  std::optional<TxnId> FirstOvertaking(const table::Table& table, const storage::ObjectInfo& file);

  table::Transaction& transaction_;
  const Copy& copy_;
  const Volume& volume_;
  const LoadHooks& hooks_;
  /// The URLs and transactions of the files that have been loaded, by when they were written.
  std::optional<std::multimap<Millis, std::pair<std::string, TxnId>>> loaded_;
};

}  // namespace moulin::pipe
