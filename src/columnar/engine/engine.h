#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "columnar/duckdb_fwd.h"
#include "common/cache.h"
#include "common/threads/parallel.h"
#include "storage/object_store.h"

namespace moulin::columnar {

class SpillSpace;

struct EngineOptions {
  int threads = 0;     ///< Zero is one for each core.
  int64_t memory = 0;  ///< Zero is most of the machine's.
  std::string temp_folder;
};

/// The process's DuckDB instance, with the threads and memory that our own work shares with it. Safe on any thread.
///
/// Of the memory that the program itself leaves, half is for SQL operators, a quarter for resolving and sorting, and an
/// eighth each for buffered rows and for the cache. Our own shares stop growing where more would not be faster.
class Engine {
 public:
  Engine(storage::ObjectStore& store, const EngineOptions& options);
  ~Engine();

  /// The engine of a virtual cluster, which lives as long as this one and shares its cache and spill space.
  /// Its DuckDB starts no threads: queries run on those that hold a place in Budget().
  Engine& ForCluster(const std::string& name, int threads);
  /// Null unless this is a cluster's engine.
  ThreadBudget* Budget() const { return budget_.get(); }
  /// Runs `query`, while the budget's free places work on its tasks.
  void WithSpareThreads(const std::function<void()>& query) const;

  storage::ObjectStore& Store() const { return store_; }
  duckdb::DuckDB& Database() const { return *database_; }
  /// For reading, writing and casting vectors. It runs no queries and is in no transaction.
  duckdb::ClientContext& Context() const;
  Cache& Cached() const { return *root_.cache_; }
  SpillSpace& Spill() const { return *root_.spill_; }
  int Threads() const { return threads_; }
  /// The process's limit.
  int64_t Memory() const { return root_.memory_; }
  /// The bytes that one thread may hold while it resolves or sorts.
  int64_t WorkMemory() const { return work_memory_; }
  /// Has DuckDB spill idle rows until `bytes` of its share are free, or half of it. With all shares full at once, the
  /// heap's own waste would pass the limit.
  void MakeRoomFor(int64_t bytes) const;

 private:
  Engine(Engine& root, int threads);
  void Open(duckdb::DBConfig& config);

  Engine& root_ = *this;
  storage::ObjectStore& store_;
  std::string temp_folder_;
  std::unique_ptr<duckdb::DuckDB> database_;
  std::unique_ptr<duckdb::Connection> connection_;
  std::unique_ptr<ThreadBudget> budget_;
  std::mutex clusters_mutex_;
  std::map<std::pair<std::string, int>, std::unique_ptr<Engine>> clusters_;
  std::unique_ptr<SpillSpace> spill_;
  std::unique_ptr<Cache> cache_;
  int threads_ = 1;
  int64_t memory_ = 0;
  int64_t work_memory_ = 0;
};

/// The message of one of DuckDB's exceptions, whose what() is JSON, or of any other.
std::string MessageOf(const std::exception& error);

}  // namespace moulin::columnar
