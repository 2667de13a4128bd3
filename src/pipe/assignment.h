#pragma once

#include "compute/servers.h"
#include "connector/pipe.h"

namespace moulin::pipe {

/// For each of `servers`, the running pipes that fall to it. Every process that sees the same servers and pipes assigns
/// them alike, so none has to lead. A new pipe moves no other.
std::vector<std::vector<connector::Pipe>> AssignPipes(const std::vector<compute::ServerInfo>& servers,
                                                      std::vector<catalog::ObjectRecord> pipes);

}  // namespace moulin::pipe
