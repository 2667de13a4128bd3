#pragma once

#include "load/copy.h"
#include "source/kafka/fetch.h"

namespace moulin::pipe::kafka {

/// The columns that a COPY's query sees in a batch of messages that have a format. Which columns a batch happens to
/// have must not decide whether it loads, so the table's make up for those that the query misses, as NULLs.
LoadTarget QueryColumns(table::Transaction& transaction, const Copy& copy, const Fetched& fetched,
                        const LoadHooks& hooks);

/// Throws InputError if the run has a tombstone that should delete a row, and `source` has no key to read it into.
void CheckTombstones(const Run& run, const FileFormat& format, const LoadTarget& source);

}  // namespace moulin::pipe::kafka
