#include "compute/servers.h"

#include "common/text/text.h"
#include "pipe/assignment.h"
#include "sql/statements/show.h"
#include "sql/statements/statements.h"

namespace moulin::sql {
namespace {

StatementResult ShowServers(Tokens& tokens, Context& context) {
  const std::vector<compute::ServerInfo> servers = compute::LiveServers(context.Lake());
  const auto hands = pipe::AssignPipes(servers, context.Transaction().Snapshot().Objects(catalog::ObjectKind::kPipe));
  Listing listing("host text, pid long, started_time time, vcluster text, pipes text");
  for (size_t i = 0; i < servers.size(); ++i) {
    std::vector<std::string> names;
    for (const connector::Pipe& pipe : hands[i]) names.push_back(pipe.Name());
    listing.Add({servers[i].host, servers[i].pid, servers[i].started_at, TextOrNull(servers[i].cluster),
                 TextOrNull(Join(names, ", "))});
  }
  return {Filtered(tokens, context, std::move(listing))};
}

}  // namespace

std::vector<Syntax> ServerSyntax() { return {{"SHOW SERVERS", ShowServers, Right::kAdminRead}}; }

}  // namespace moulin::sql
