#pragma once

#include "connector/pipe.h"

namespace moulin::kafka {

/// DESC PIPE's `pipe_latency`, for a pipe that loads a topic.
std::string KafkaLatency(table::Transaction& transaction, const connector::Pipe& pipe);

}  // namespace moulin::kafka
