#pragma once

#include "load/copy.h"

namespace moulin::kafka {

/// A manual COPY from a topic.
std::vector<load::LoadOutcome> CopyFromKafka(table::Transaction& transaction, const load::Copy& copy,
                                             const load::LoadHooks& hooks);

}  // namespace moulin::kafka
