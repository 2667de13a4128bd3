#pragma once

#include "kafka/client.h"
#include "kafka/partition.h"
#include "kafka/topics.h"

namespace moulin::kafka {

/// Throws InputError if its offsets are spelled wrongly, or if it also has a time.
void CheckBound(const Bound& bound);

/// What lies between the bounds of `topics`, which by default is all. Throws InputError if the start is an offset that
/// the brokers no longer hold.
Spans WindowOf(Client& client, const Topics& topics, const ClusterView& view);

}  // namespace moulin::kafka
