#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <tuple>

#include "catalog/catalog.h"
#include "table/lake/metrics.h"

namespace moulin::table {

/// A statement that a client has run.
struct QueryRecord {
  /// Random.
  int64_t id = 0;
  /// The user's id. Zero for a client that is no user.
  ObjectId role;
  std::string user;
  /// The way that it came by.
  std::string client;
  std::string text;
  Millis started_at = 0;
  int64_t micros = 0;
  /// Returned or written.
  int64_t rows = 0;
  int64_t bytes_read = 0;
  std::string error;
};

/// Gathers what comes with no commit of its own, and records it once a second and when it is destroyed. Reports only
/// steer maintenance, so those that cannot be recorded are dropped. Queries wait for the next try. Safe on any thread.
class Reporter {
 public:
  Reporter(catalog::Catalog& catalog, const Clock& clock) : catalog_(catalog), clock_(clock) {}
  ~Reporter();

  void Add(const std::string& kind, ObjectId table, const Report& report);
  void Add(QueryRecord query);

  /// Waits until the queries so far have been recorded.
  void Flush();

  /// The history of one role or of all, with those that wait here. Newest first.
  std::vector<QueryRecord> Queries(std::optional<ObjectId> role);

 private:
  void Wake();
  void Run(const std::stop_token& stop);

  catalog::Catalog& catalog_;
  const Clock& clock_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  /// By kind, table and source.
  std::map<std::tuple<std::string, ObjectId, std::string>, Report> waiting_;
  /// Each stays until it has been recorded.
  std::vector<QueryRecord> queries_;
  /// How many have left `queries_`, and how many someone is waiting for.
  size_t recorded_ = 0;
  size_t wanted_ = 0;
  std::jthread thread_;
};

}  // namespace moulin::table
