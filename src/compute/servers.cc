#include "compute/servers.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "catalog/backend.h"
#include "catalog/json_encoding.h"
#include "common/text/text.h"

namespace moulin::compute {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ServerInfo, id, host, pid, cluster, started_at)

ServerInfo ServerInfo::OfThisProcess(const table::Lake& lake, const std::string& cluster) {
  std::array<char, HOST_NAME_MAX + 1> host = {};
  gethostname(host.data(), HOST_NAME_MAX);
  return {NewUuid(), ValidUtf8(host.data()), getpid(), cluster, lake.Now()};
}

std::unique_ptr<catalog::Lease> Announce(const table::Lake& lake, const ServerInfo& server) {
  return lake.Catalog().GetBackend().Announce(catalog::ToJson(server));
}

std::vector<ServerInfo> LiveServers(const table::Lake& lake) {
  std::vector<ServerInfo> servers;
  for (const std::string& note : lake.Catalog().GetBackend().Announced()) {
    servers.push_back(catalog::FromJson<ServerInfo>(note, "a server"));
  }
  std::ranges::sort(servers, {}, [](const ServerInfo& server) { return std::tie(server.started_at, server.id); });
  return servers;
}

}  // namespace moulin::compute
