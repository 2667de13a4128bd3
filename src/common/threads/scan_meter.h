#pragma once

#include <atomic>
#include <cstdint>

namespace moulin {

/// What one scan really read, and what indexes spared it. Safe on any thread.
struct ScanMeter {
  /// Of data, delete and index files. What came from the cache is not counted.
  std::atomic<int64_t> bytes = 0;
  /// Data files that an index was asked about, and how many of them and of their rows it ruled out.
  std::atomic<int64_t> files_indexed = 0;
  std::atomic<int64_t> files_ruled_out = 0;
  std::atomic<int64_t> rows_ruled_out = 0;

  /// While it lives, `meter` counts for its thread and for the Helpers that the thread starts.
  class Scope {
   public:
    explicit Scope(ScanMeter* meter);
    Scope(const Scope&) = delete;
    ~Scope();

   private:
    ScanMeter* outer_;
  };

  /// Null outside any scope.
  static ScanMeter* Current();
  static void CountBytes(int64_t count);
};

}  // namespace moulin
