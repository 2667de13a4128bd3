#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "format/rows/rows.h"

namespace moulin::format {

/// Reads a query's result as the target's types, as strictly as a file is read. For one thread.
class QueryRows {
 public:
  /// `names` are the target's for each column, or that of the action. Text is read by the options of `format`. The
  /// target is `for_table`, and must outlive this.
  QueryRows(columnar::Engine& engine, const FileFormat& format, const LoadTarget& target,
            const std::vector<std::string>& names);
  ~QueryRows();

  /// One batch. Bad rows are set aside, each with its entry of `lines`. `hints` are the rows' merge hints, if any.
  void Add(std::span<duckdb::Vector* const> columns, std::span<const int64_t> lines,
           std::span<const std::string_view> hints = {});
  FileRows Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace moulin::format
