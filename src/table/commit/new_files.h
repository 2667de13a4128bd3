#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "columnar/parquet/file_writer.h"
#include "table/lake/lake.h"
#include "table/read/files.h"

namespace moulin::table {

/// Whether a commit that threw this may have landed all the same.
bool MayHaveLanded(const std::exception_ptr& failure);

/// The files written for one commit, which are deleted again unless it may have landed. Safe on any thread.
class NewFiles {
 public:
  explicit NewFiles(const Lake& lake) : lake_(lake) {}
  ~NewFiles();

  /// Notes a file that is about to be created, and returns its URL.
  std::string Add(std::string url);
  void Write(const std::string& url, std::string_view bytes);
  /// Makes the files so far durable.
  void Sync();
  /// Runs a commit, and leaves the files so far in place unless it surely failed.
  void KeepIfLanded(const std::function<void()>& commit);

  /// For data files of a store, in its current schema and partitioning.
  columnar::FileLayout Layout(const Table& table, Store store);
  /// Writes position delete files: one for each partition that the data files are in.
  std::vector<iceberg::DataFile> WriteDeletes(const Table& table,
                                              const std::vector<std::pair<FilePtr, PositionsPtr>>& dead);

 private:
  const Lake& lake_;
  std::mutex mutex_;
  std::vector<std::string> urls_;
  size_t synced_ = 0;
};

}  // namespace moulin::table
