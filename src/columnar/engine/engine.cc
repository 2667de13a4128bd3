#include "columnar/engine/engine.h"

#include <algorithm>
#include <duckdb.hpp>
#include <duckdb/main/config.hpp>
#include <duckdb/parallel/task_scheduler.hpp>
#include <duckdb/storage/buffer/buffer_pool.hpp>

#include <cstdlib>
#include <utility>
#include "columnar/engine/object_file_system.h"
#include "columnar/engine/spill.h"
#include "columnar/engine/store_file_system.h"
#include "columnar/text_bytes.h"
#include "common/error.h"
#include "common/ids.h"
#include "common/scope_exit.h"

namespace moulin::columnar {
namespace {

constexpr int64_t kMegabyte = 1 << 20;

/// What is left of the limit beside the program's own code and stacks.
int64_t ToShare(int64_t memory) { return memory - std::min(64 * kMegabyte, memory / 8); }

/// malloc, in the place of DuckDB's jemalloc. With that second heap beside ours, a write faults in five times as
/// many pages, and takes a quarter longer. It also keeps addresses that `ulimit -d` counts.
duckdb::unique_ptr<duckdb::Allocator> SystemAllocator() {
  using Bytes = duckdb::data_ptr_t;
  return duckdb::make_uniq<duckdb::Allocator>(
      [](auto* /*state*/, duckdb::idx_t size) { return static_cast<Bytes>(std::malloc(size)); },
      [](auto* /*state*/, Bytes bytes, duckdb::idx_t /*size*/) { std::free(bytes); },
      [](auto* /*state*/, Bytes bytes, duckdb::idx_t /*old_size*/, duckdb::idx_t size) {
        return static_cast<Bytes>(std::realloc(bytes, size));
      },
      nullptr);
}

/// What belongs to no instance has an allocator too. The old one is kept, as its allocations refer to it.
const auto kReplacedAllocator = std::exchange(duckdb::Allocator::DefaultAllocatorReference(), SystemAllocator());

}  // namespace

Engine::Engine(storage::ObjectStore& store, const EngineOptions& options)
    : store_(store), temp_folder_(options.temp_folder) {
  duckdb::DBConfig config;
  if (options.threads > 0) config.options.maximum_threads = options.threads;
  if (options.memory > 0) config.options.maximum_memory = ToShare(options.memory) / 2;
  Open(config);

  const auto machine_share = static_cast<int64_t>(duckdb::DBConfig::GetConfig(Context()).options.maximum_memory);
  memory_ = options.memory > 0 ? options.memory : machine_share;
  threads_ = duckdb::TaskScheduler::GetScheduler(Context()).NumberOfThreads();
  const int64_t shared = ToShare(memory_);
  work_memory_ = std::min(shared / 4 / threads_, 256 * kMegabyte);
  spill_ = std::make_unique<SpillSpace>(options.temp_folder, std::min(shared / 8, 256 * kMegabyte));
  // Most files of a busy table are replaced within seconds, and what was read of them is never asked for again.
  cache_ = std::make_unique<Cache>(std::min(shared / 8, 1024 * kMegabyte), std::chrono::minutes(3));
}

Engine::Engine(Engine& root, int threads)
    : root_(root),
      store_(root.store_),
      temp_folder_(root.temp_folder_),
      budget_(std::make_unique<ThreadBudget>(threads)),
      threads_(threads),
      work_memory_(root.work_memory_) {
  const duckdb::DBConfig& shared = duckdb::DBConfig::GetConfig(root.Context());
  duckdb::DBConfig config;
  config.options.maximum_threads = threads;
  config.SetOptionByName("external_threads", duckdb::Value::UBIGINT(threads));
  // Two instances of DuckDB cannot share a buffer pool, so the cluster's is its threads' share of the process's.
  config.options.maximum_memory = shared.options.maximum_memory / root.threads_ * threads;
  Open(config);
}

Engine::~Engine() = default;

void Engine::Open(duckdb::DBConfig& config) {
  config.allocator = SystemAllocator();
  config.SetOptionByName("autoinstall_known_extensions", false);
  config.SetOptionByName("autoload_known_extensions", false);
  // One statement's internal error must not fail every later one, as the server's clients share this database.
  config.SetOptionByName("disable_database_invalidation", true);
  // The operating system already caches local files.
  config.SetOptionByName("enable_external_file_cache", false);
  // It turns row_number() = 1 into an aggregate that may pick a row whose order is NULL, if several threads run it.
  config.options.disabled_optimizers.insert(duckdb::OptimizerType::TOP_N_WINDOW_ELIMINATION);
  // DuckDB names its spill files alike in every process, and removes the folder when it ends.
  config.options.temporary_directory = temp_folder_ + "/" + NewUuid();
  database_ = std::make_unique<duckdb::DuckDB>(nullptr, &config);
  RegisterStoreFileSystem(*this);
  RegisterTextBytes(*database_);
  RegisterObjectFileSystem(*database_);
  connection_ = std::make_unique<duckdb::Connection>(*database_);
}

Engine& Engine::ForCluster(const std::string& name, int threads) {
  threads = std::min(threads, root_.threads_);
  const std::scoped_lock lock(root_.clusters_mutex_);
  std::unique_ptr<Engine>& engine = root_.clusters_[{name, threads}];
  if (!engine) engine.reset(new Engine(root_, threads));
  return *engine;
}

void Engine::WithSpareThreads(const std::function<void()>& query) const {
  if (!budget_) return query();
  duckdb::TaskScheduler& scheduler = duckdb::TaskScheduler::GetScheduler(Context());
  std::atomic<bool> running = true;
  const Helpers helpers(threads_ - 1, [&] { scheduler.ExecuteForever(&running); });
  const ScopeExit stop([&] {
    running = false;
    scheduler.Signal(threads_);
  });
  query();
}

void Engine::MakeRoomFor(int64_t bytes) const {
  // The public way is to reserve the room, and other statements would fail for the want of it meanwhile.
  struct Pool : duckdb::BufferPool {
    using BufferPool::EvictBlocks;
  };
  duckdb::BufferPool& pool = database_->instance->GetBufferPool();
  const duckdb::idx_t most = pool.GetMaxMemory() - std::min<duckdb::idx_t>(bytes, pool.GetMaxMemory() / 2);
  (pool.*&Pool::EvictBlocks)(duckdb::MemoryTag::EXTENSION, 0, most, nullptr);
}

duckdb::ClientContext& Engine::Context() const { return *connection_->context; }

std::string MessageOf(const std::exception& error) {
  if (dynamic_cast<const duckdb::Exception*>(&error) == nullptr) return error.what();
  return duckdb::ErrorData(error).RawMessage();
}

}  // namespace moulin::columnar
