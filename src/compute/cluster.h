#pragma once

#include <string>
#include <vector>

#include "table/commit/transaction.h"

namespace moulin::compute {

inline constexpr const char* kDefaultCluster = "DEFAULT";

/// A virtual cluster: a number of threads that its pipes share, in each process that runs them.
struct Cluster {
  std::string name;
  /// Zero is all that the process has.
  int threads = 0;
  std::string comment;
};

/// Throws InputError if there is none. DEFAULT always exists, and has a record only once it has been altered.
Cluster GetCluster(table::Transaction& transaction, const std::string& name);
/// DEFAULT first.
std::vector<Cluster> Clusters(table::Transaction& transaction);
/// Creates it, or replaces the one of its name.
void PutCluster(table::Transaction& transaction, const Cluster& cluster);

/// The engine that does a cluster's work in this process. `own` is the process's.
columnar::Engine& EngineOf(columnar::Engine& own, const Cluster& cluster);

}  // namespace moulin::compute
