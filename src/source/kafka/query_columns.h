#pragma once

#include "load/copy.h"
#include "source/kafka/fetch.h"

namespace moulin::kafka {

/// The columns that a COPY's query sees in a batch of messages that have a format. Which columns a batch happens to
/// have must not decide whether it loads, so the table's make up for those that the query misses, as NULLs.
format::LoadTarget QueryColumns(table::Transaction& transaction, const load::Copy& copy, const Fetched& fetched,
                                const load::LoadHooks& hooks);

/// Throws InputError if the run has a tombstone that should delete a row, and `source` has no key to read it into.
void CheckTombstones(const MessageRange& run, const format::FileFormat& format, const format::LoadTarget& source);

}  // namespace moulin::kafka
