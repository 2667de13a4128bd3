#include "pipe/assignment.h"

#include <algorithm>

#include "common/text/text.h"

namespace moulin::pipe {

std::vector<std::vector<connector::Pipe>> AssignPipes(const std::vector<compute::ServerInfo>& servers,
                                                      std::vector<catalog::ObjectRecord> pipes) {
  std::ranges::sort(pipes, {}, [](const auto& record) { return std::pair(record.created_at, record.id); });
  std::vector<std::vector<connector::Pipe>> assigned(servers.size());
  // The one with the fewest, and of those one that is kept for the pipe's cluster.
  const auto rank = [&](size_t i) { return std::pair(assigned[i].size(), servers[i].cluster.empty()); };
  for (catalog::ObjectRecord& record : pipes) {
    connector::Pipe pipe = connector::Pipe::From(std::move(record));
    if (!pipe.Runs()) continue;
    const std::string cluster = pipe.Options().cluster;
    std::optional<size_t> best;
    for (size_t i = 0; i < servers.size(); ++i) {
      const bool suits = servers[i].cluster.empty() || EqualsIgnoreCase(servers[i].cluster, cluster);
      if (suits && (!best || rank(i) < rank(*best))) best = i;
    }
    if (best) assigned[*best].push_back(std::move(pipe));
  }
  return assigned;
}

}  // namespace moulin::pipe
