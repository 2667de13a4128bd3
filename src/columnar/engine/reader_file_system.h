#pragma once

#include <duckdb.hpp>

#include "storage/object_store.h"

namespace moulin::columnar {

/// A DuckDB file system whose open files are each read through an ObjectReader.
class ReaderFileSystem : public duckdb::FileSystem {
 public:
  bool CanSeek() override { return true; }

  void Read(duckdb::FileHandle& handle, void* buffer, int64_t size, duckdb::idx_t offset) override {
    const std::span bytes(static_cast<char*>(buffer), size);
    if (ReaderOf(handle).ReadAt(static_cast<int64_t>(offset), bytes) != bytes.size()) {
      throw duckdb::IOException("the file ends early");
    }
  }

  int64_t GetFileSize(duckdb::FileHandle& handle) override { return ReaderOf(handle).Info().size; }
  std::string GetVersionTag(duckdb::FileHandle& handle) override { return ReaderOf(handle).Info().version; }
  duckdb::timestamp_t GetLastModifiedTime(duckdb::FileHandle& handle) override {
    return duckdb::Timestamp::FromEpochMs(ReaderOf(handle).Info().modified);
  }

 protected:
  virtual storage::ObjectReader& ReaderOf(duckdb::FileHandle& handle) const = 0;
};

}  // namespace moulin::columnar
