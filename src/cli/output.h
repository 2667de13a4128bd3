#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "sql/exchange/printers.h"

namespace moulin::cli {

/// Standard output, as whole lines. Failing to write, as to a closed pipe, throws.
class Output final : public sql::Terminal {
 public:
  void Write(std::string_view text) override;
  /// Returns once the operating system has all that was written.
  void Flush() override;
  void Note(std::string_view text) override;
  /// Returns once that cannot be lost any more by this end alone: a pipe's reader has taken it, or a file is synced.
  void Deliver();

 private:
  std::string waiting_;
};

/// Thrown when the reader of standard output has gone.
class OutputClosed : public std::exception {};

/// Throws OutputClosed if it has.
void CheckOutputOpen();

/// Writes a line to standard error.
void Say(std::string_view line);

}  // namespace moulin::cli
