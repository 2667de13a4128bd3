#include "common/format.h"
#include "common/text/text.h"
#include "compute/cluster.h"
#include "connector/pipe.h"
#include "dynamic/model/dynamic_table.h"
#include "sql/statements/show.h"
#include "sql/statements/statements.h"
#include "sql/system_tables/system_tables.h"

namespace moulin::sql {
namespace {

using catalog::ObjectKind;
using compute::Cluster;

void TakeClusterOptions(Tokens& tokens, Cluster& cluster) {
  constexpr int64_t kMostThreads = 4096;
  while (!tokens.AtEnd()) {
    // The last three are about machines that are rented. Threads cost nothing while they wait.
    const std::string option =
        KnownName("vcluster option", tokens.Name(),
                  {"VCLUSTER_SIZE", "COMMENT", "VCLUSTER_TYPE", "AUTO_SUSPEND_IN_SECOND", "AUTO_RESUME"});
    tokens.Accept("=");
    const std::string value = tokens.Value();
    if (option == "VCLUSTER_SIZE") cluster.threads = static_cast<int>(ParseNumber(option, value, 1, kMostThreads));
    if (option == "COMMENT") cluster.comment = value;
    tokens.Accept(",");
  }
}

bool Exists(Context& context, const std::string& name) {
  return EqualsIgnoreCase(name, compute::kDefaultCluster) || context.Objects().Find(ObjectKind::kCluster, {"", name});
}

Cluster TakeCluster(Tokens& tokens, Context& context) {
  return compute::GetCluster(context.Transaction(), tokens.Value());
}

std::vector<std::string> PipesIn(Context& context, const Cluster& cluster) {
  std::vector<std::string> names;
  for (catalog::ObjectRecord& record : context.Objects().List(ObjectKind::kPipe)) {
    const connector::Pipe pipe = connector::Pipe::From(std::move(record));
    if (EqualsIgnoreCase(pipe.Options().cluster, cluster.name)) names.push_back(pipe.Name());
  }
  return names;
}

StatementResult CreateCluster(Tokens& tokens, Context& context, IfExists if_exists) {
  Cluster cluster{tokens.Name(), 1};
  TakeClusterOptions(tokens, cluster);
  if (Exists(context, cluster.name)) {
    if (if_exists == IfExists::kKeep) return {};
    if (if_exists == IfExists::kFail) throw InputError("vcluster {} already exists", cluster.name);
    cluster.name = compute::GetCluster(context.Transaction(), cluster.name).name;
  }
  PutCluster(context.Transaction(), cluster);
  return {};
}

StatementResult Alter(Tokens& tokens, Context& context) {
  Cluster cluster = TakeCluster(tokens, context);
  if (tokens.Accept("RESUME")) return {};
  if (!tokens.Accept("SET")) tokens.Fail("SET or RESUME; to stop a vcluster's work, pause its pipes");
  if (tokens.AtEnd()) tokens.Fail("an option");
  TakeClusterOptions(tokens, cluster);
  PutCluster(context.Transaction(), cluster);
  return {};
}

StatementResult DropCluster(Tokens& tokens, Context& context) {
  if (tokens.Accept("IF EXISTS") && !Exists(context, tokens.Peek().text)) {
    tokens.Name();
    return {};
  }
  const Cluster cluster = TakeCluster(tokens, context);
  if (cluster.name == compute::kDefaultCluster)
    throw InputError("vcluster DEFAULT always exists, and cannot be dropped");
  for (const std::string& pipe : PipesIn(context, cluster)) {
    throw InputError("vcluster {} is used by pipe {}; give the pipe another VIRTUAL_CLUSTER first", cluster.name, pipe);
  }
  for (const dynamic::DynamicTable& table : dynamic::AllDynamicTables(context.Transaction().Snapshot())) {
    if (table.declared.cluster != cluster.name) continue;
    throw InputError("vcluster {} is used by dynamic table {}; give that another with ALTER DYNAMIC TABLE first",
                     cluster.name, table.Name());
  }
  context.Objects().Drop(context.Objects().Get(ObjectKind::kCluster, {"", cluster.name}));
  return {};
}

StatementResult UseCluster(Tokens& tokens, Context& context) {
  if (tokens.AtEnd()) tokens.Fail("the name of a vcluster");
  const Cluster cluster = TakeCluster(tokens, context);
  tokens.ExpectEnd();
  context.cluster = cluster;
  return {};
}

int ThreadsOf(const Context& context, const Cluster& cluster) {
  return cluster.threads > 0 ? cluster.threads : context.Lake().Engine().Threads();
}

StatementResult Show(Tokens& tokens, Context& context) {
  const ShowFilter filter(tokens, context);
  Listing listing("name text, vcluster_size int, pipes long, comment text");
  for (const Cluster& cluster : compute::Clusters(context.Transaction())) {
    if (!filter.Passes({"", cluster.name})) continue;
    listing.Add({cluster.name, ThreadsOf(context, cluster), std::ssize(PipesIn(context, cluster)),
                 TextOrNull(cluster.comment)});
  }
  return {Filtered(tokens, context, std::move(listing))};
}

StatementResult ShowCreate(Tokens& tokens, Context& context) {
  const Cluster cluster = TakeCluster(tokens, context);
  return CreateStatement(Formatted("CREATE VCLUSTER {} VCLUSTER_SIZE = {}{}", SqlName(cluster.name),
                                   ThreadsOf(context, cluster),
                                   cluster.comment.empty() ? "" : " COMMENT " + QuoteString(cluster.comment)));
}

StatementResult Describe(Tokens& tokens, Context& context) {
  if (tokens.AtEnd()) return {.for_duckdb = true};
  if (tokens.Peek(1).kind != TokenKind::kEnd) tokens.Accept("EXTENDED");
  const Cluster cluster = TakeCluster(tokens, context);
  const catalog::Name name{"", cluster.name};
  return Described(context.Objects().Find(ObjectKind::kCluster, name).value_or(catalog::ObjectRecord{.name = name}), "",
                   {{"comment", cluster.comment},
                    {"vcluster_size", std::to_string(ThreadsOf(context, cluster))},
                    {"pipes", Join(PipesIn(context, cluster), ", ")}});
}

StatementResult ShowJobs(Tokens& tokens, Context& context) {
  const std::string cluster = tokens.Accept("IN VCLUSTER") ? TakeCluster(tokens, context).name : "";
  return {Filtered(tokens, context, JobHistory(context.State(), cluster))};
}

}  // namespace

std::vector<Syntax> ClusterSyntax() {
  std::vector<Syntax> syntax = CreateForms("VCLUSTER", Right::kLocal, CreateCluster);
  syntax.insert(syntax.end(), {{"ALTER VCLUSTER", Alter, Right::kLocal},
                               {"DROP VCLUSTER", DropCluster, Right::kLocal},
                               {"USE VCLUSTER", UseCluster, Right::kSession},
                               {"SHOW VCLUSTERS", Show, Right::kAdminRead},
                               {"SHOW CREATE VCLUSTER", ShowCreate, Right::kAdminRead},
                               {"DESC VCLUSTER", Describe, Right::kAdminRead},
                               {"DESCRIBE VCLUSTER", Describe, Right::kAdminRead},
                               {"SHOW JOBS", ShowJobs, Right::kRead}});
  return syntax;
}

}  // namespace moulin::sql
