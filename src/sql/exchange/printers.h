#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "sql/exchange/result_sink.h"

namespace moulin::sql {

/// A command's standard output and standard error, in this process or at a client.
class Terminal {
 public:
  virtual ~Terminal() = default;

  /// Whole lines, for standard output.
  virtual void Write(std::string_view text) = 0;
  /// Passes on all that was written.
  virtual void Flush() = 0;
  /// One message, for standard error.
  virtual void Note(std::string_view text) = 0;
};

/// Prints rows as "table", "csv" or "jsonl". If `one_header`, CSV repeats its header only when the columns change.
std::unique_ptr<ResultSink> NewPrinter(const std::string& format, Terminal& output, bool one_header = false);

}  // namespace moulin::sql
