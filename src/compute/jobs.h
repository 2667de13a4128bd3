#pragma once

#include <string>

#include "table/commit/transaction.h"

namespace moulin::compute {

/// How long jobs are remembered, and files that no longer exist.
inline constexpr Millis kHistoryAge = 7 * kDay;

/// Has the commit add a job to the history, with an id, its end and its status: FAILED if it has an error.
void RecordJob(table::Transaction& transaction, catalog::JobRecord job);

/// Adds a job that committed nothing. Does nothing if the catalog is what failed.
void RecordFailedJob(const table::Lake& lake, catalog::JobRecord job, const std::string& error);

}  // namespace moulin::compute
