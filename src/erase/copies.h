#pragma once

// The places beyond an erasure's reach that may have its rows.

#include "erase/outcome.h"
#include "erase/traces.h"
#include "table/commit/transaction.h"

namespace moulin::erase {

/// Where a table's rows came from.
std::vector<Outcome> SourcesOf(table::Transaction& transaction, const table::ErasedRows& rows);

/// Where its streams have taken them.
std::vector<Outcome> ConsumersOf(table::Transaction& transaction, const table::ErasedRows& rows);

/// The views, pipes and dynamic tables whose SQL has one of their values.
std::vector<Outcome> DefinitionsWith(table::Transaction& transaction, const Traces& traces);

/// What copies or keeps the lake as a whole.
std::vector<Outcome> CopiesOfLake(const table::Lake& lake);

}  // namespace moulin::erase
