#pragma once

#include <string>
#include <vector>

#include "table/lake/lake.h"

namespace moulin::compute {

/// A `moulin serve` process, as it announces itself to the lake's others.
struct ServerInfo {
  std::string id;
  std::string host;
  int64_t pid = 0;
  /// The only virtual cluster whose pipes it runs. Empty for all.
  std::string cluster;
  Millis started_at = 0;

  static ServerInfo OfThisProcess(const table::Lake& lake, const std::string& cluster);
};

/// The server is among LiveServers until the lease ends.
std::unique_ptr<catalog::Lease> Announce(const table::Lake& lake, const ServerInfo& server);
/// Oldest first.
std::vector<ServerInfo> LiveServers(const table::Lake& lake);

}  // namespace moulin::compute
