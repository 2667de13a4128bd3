#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "columnar/duckdb_fwd.h"

namespace moulin::columnar {

/// A batch of flat vectors that no longer changes, in memory or in a temporary file. Safe on any thread.
class KeptBatch {
 public:
  virtual ~KeptBatch() = default;
  /// The caller must not change what this returns.
  virtual std::shared_ptr<duckdb::DataChunk> Load() const = 0;

  size_t rows = 0;
  int64_t bytes = 0;  ///< In memory.
};

/// Keeps batches in memory up to a limit, and the rest in nameless files that vanish with them or with the process.
/// Safe on any thread. It must outlive its batches.
class SpillSpace {
 public:
  SpillSpace(std::string folder, int64_t memory_limit) : folder_(std::move(folder)), limit_(memory_limit) {}

  std::shared_ptr<const KeptBatch> Keep(std::unique_ptr<duckdb::DataChunk> batch);

 private:
  class File;
  class InMemory;
  class OnDisk;

  /// Room in a file.
  struct Extent {
    std::shared_ptr<File> file;
    int64_t offset = 0;
    size_t size = 0;
  };

  std::shared_ptr<KeptBatch> WriteOut(duckdb::DataChunk& batch);
  /// One that a batch has left, with room for `size` and not much more. Its file is null if there is none.
  Extent TakeHole(size_t size);
  void AddHole(const Extent& extent);

  const std::string folder_;
  const int64_t limit_;
  std::atomic<int64_t> in_memory_ = 0;
  std::mutex mutex_;
  /// Those with room that no thread is writing, as the kernel lets only one write a file at a time.
  std::vector<std::weak_ptr<File>> idle_files_;
  /// By size. Writing over pages that the kernel has costs far less than having it find new ones.
  std::multimap<size_t, std::pair<std::weak_ptr<File>, int64_t>> holes_;
};

/// About how much memory the rows of a batch take.
int64_t BytesOf(duckdb::DataChunk& batch);

}  // namespace moulin::columnar
