#include "server/pipe_scheduler.h"

#include <algorithm>

#include "common/text/text.h"
#include "compute/cluster.h"
#include "compute/servers.h"
#include "pipe/assignment.h"
#include "server/background/log.h"

namespace moulin::server {

PipeScheduler::PipeScheduler(const table::Lake& lake, const std::string& cluster) : lake_(lake) {
  table::Transaction transaction(lake);
  self_ = std::make_unique<compute::ServerInfo>(
      compute::ServerInfo::OfThisProcess(lake, cluster.empty() ? "" : compute::GetCluster(transaction, cluster).name));
  presence_ = Announce(lake, *self_);
  FindServers();
  constexpr Millis kLookForPipes = 250;
  finder_.emplace("pipes", kLookForPipes, [this] { FindPipes(); });
}

PipeScheduler::~PipeScheduler() {
  finder_.reset();
  presence_.reset();
}

const std::string& PipeScheduler::ServerId() const { return self_->id; }

optimize::Share PipeScheduler::OptimizingShare() const {
  const std::scoped_lock lock(share_mutex_);
  return share_;
}

std::vector<compute::ServerInfo> PipeScheduler::FindServers() {
  std::vector<compute::ServerInfo> servers = compute::LiveServers(lake_);
  const int64_t index = std::ranges::find(servers, self_->id, &compute::ServerInfo::id) - servers.begin();
  if (index == std::ssize(servers)) {
    Log(Severity::kWarning, "this server's lease ran out, so its pipes fell to any others; it joins them again");
    presence_.reset();
    presence_ = Announce(lake_, *self_);
    return {};
  }
  const std::scoped_lock lock(share_mutex_);
  share_ = {{}, static_cast<size_t>(index)};
  for (const compute::ServerInfo& server : servers) share_.clusters.push_back(server.cluster);
  return servers;
}

void PipeScheduler::FindPipes() {
  const std::vector<compute::ServerInfo> servers = FindServers();
  const auto snapshot = lake_.Catalog().Snapshot();
  std::optional known =
      std::pair(servers.empty() ? optimize::Share() : OptimizingShare(), snapshot->AllVersions(false));
  if (known == assigned_for_) return;
  std::map<std::string, std::vector<connector::Pipe>> by_cluster;
  auto assigned = pipe::AssignPipes(servers, snapshot->Objects(catalog::ObjectKind::kPipe));
  assigned.resize(std::max<size_t>(assigned.size(), 1));
  for (connector::Pipe& pipe : assigned.at(servers.empty() ? 0 : OptimizingShare().self)) {
    const connector::PipeOptions options = pipe.Options();
    if (options.initial_delay > 0 && std::abs(lake_.Now() - pipe.record.created_at) < options.initial_delay) {
      known.reset();
    } else {
      pools_.try_emplace(options.cluster, lake_);
      by_cluster[options.cluster].push_back(std::move(pipe));
    }
  }
  for (auto& [cluster, pool] : pools_) pool.Assign(by_cluster[cluster]);
  assigned_for_ = std::move(known);
}

}  // namespace moulin::server
