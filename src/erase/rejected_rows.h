#pragma once

#include "erase/traces.h"
#include "load/ledger/rejections.h"

namespace moulin::erase {

struct RejectedRows {
  load::LoadErrorIds going;
  /// How many of the others cannot be read, and have a faint trace.
  int64_t unclear = 0;
};

/// The entries of load_errors that go with a table's erased rows. One that can be read, with every column as text, goes
/// if it passes the test or has an erased key. Any goes if it has a telling trace, and one that cannot be read if it
/// has a likely one.
RejectedRows RejectedRowsOf(table::Transaction& transaction, const table::ErasedRows& rows, const table::RowTest& test,
                            const Traces& traces, const load::LoadHooks& hooks);

/// Those of a database, whose feed could not tell their table, that have a telling trace.
load::LoadErrorIds RejectedRowsOf(catalog::Reader& snapshot, ObjectId database, const Traces& traces);

/// Deletes them, with how to read them again and the messages that quote them.
void ForgetRejectedRows(catalog::Writer& writer, ObjectId owner, const load::LoadErrorIds& going);

}  // namespace moulin::erase
