#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <tuple>

#include "catalog/catalog.h"
#include "table/lake/metrics.h"

namespace moulin::table {

/// Sums the reports that come with no commit of their own, and records them once a second and when it is destroyed.
/// They only steer maintenance, so those that cannot be recorded are dropped. Safe on any thread.
class Reporter {
 public:
  Reporter(catalog::Catalog& catalog, const Clock& clock) : catalog_(catalog), clock_(clock) {}
  ~Reporter();

  void Add(const std::string& kind, ObjectId table, const Report& report);

 private:
  void Run(const std::stop_token& stop);

  catalog::Catalog& catalog_;
  const Clock& clock_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  /// By kind, table and source.
  std::map<std::tuple<std::string, ObjectId, std::string>, Report> waiting_;
  std::jthread thread_;
};

}  // namespace moulin::table
