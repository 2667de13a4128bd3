#include "compute/cluster.h"

#include "catalog/json_encoding.h"
#include "common/text/text.h"

namespace moulin::compute {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Cluster, name, threads, comment)

using catalog::ObjectKind;

std::vector<Cluster> Clusters(table::Transaction& transaction) {
  std::vector<Cluster> clusters = {{kDefaultCluster}};
  for (const catalog::ObjectRecord& record : transaction.GetObjects().List(ObjectKind::kCluster)) {
    (record.name.name == kDefaultCluster ? clusters.front() : clusters.emplace_back()) =
        catalog::FromJson<Cluster>(record.definition, "vcluster " + record.name.name);
  }
  return clusters;
}

Cluster GetCluster(table::Transaction& transaction, const std::string& name) {
  std::vector<std::string> names;
  for (const Cluster& cluster : Clusters(transaction)) {
    if (EqualsIgnoreCase(cluster.name, name)) return cluster;
    names.push_back(cluster.name);
  }
  throw InputError("vcluster {} does not exist; CREATE VCLUSTER makes one{}", name, DidYouMean(name, names));
}

void PutCluster(table::Transaction& transaction, const Cluster& cluster) {
  table::Objects& objects = transaction.GetObjects();
  const catalog::Name name{"", cluster.name};
  if (auto record = objects.Find(ObjectKind::kCluster, name)) {
    record->definition = catalog::ToJson(cluster);
    objects.Update(*record);
  } else {
    objects.Create(ObjectKind::kCluster, objects.FreeName(ObjectKind::kCluster, name), catalog::ToJson(cluster));
  }
}

columnar::Engine& EngineOf(columnar::Engine& own, const Cluster& cluster) {
  return cluster.threads == 0 ? own : own.ForCluster(cluster.name, cluster.threads);
}

}  // namespace moulin::compute
