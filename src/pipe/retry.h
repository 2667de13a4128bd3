#pragma once

#include <string>

#include "load/copy.h"

namespace moulin::pipe {

/// Counts of rejected rows.
struct Retried {
  int64_t loaded = 0;
  /// By a later write of their key, so that nothing is lost without them.
  int64_t superseded = 0;
  int64_t left = 0;
  /// Why the first of those is left.
  std::string first_error;
};

/// Stages the table's rejected rows that now fit, read as their loads read them, and has the commit take them out of
/// load_errors. None is loaded over a later write of its key.
Retried RetryErrors(table::Transaction& transaction, ObjectId table, const load::LoadHooks& hooks);

}  // namespace moulin::pipe
