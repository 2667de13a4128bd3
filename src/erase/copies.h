#pragma once

// The places beyond an erasure's reach that may have its rows.

#include "erase/outcome.h"
#include "erase/traces.h"
#include "table/commit/transaction.h"

namespace moulin::erase {

/// Where a table's rows came from. Files that fed its whole database count only `with_database`.
std::vector<Outcome> SourcesOf(table::Transaction& transaction, const table::ErasedRows& rows, bool with_database);

/// Where its streams have taken them. `are_stale` if the erasure ends those.
std::vector<Outcome> ConsumersOf(table::Transaction& transaction, const table::ErasedRows& rows, bool are_stale);

/// The views, pipes and dynamic tables whose SQL has one of their values.
std::vector<Outcome> DefinitionsWith(table::Transaction& transaction, const Traces& traces);

/// What copies or keeps the lake as a whole.
std::vector<Outcome> CopiesOfLake(const table::Lake& lake);

}  // namespace moulin::erase
