#pragma once

#include <duckdb.hpp>
#include <memory>
#include <string>
#include <vector>

#include "server/postgres/copy/copy_format.h"

namespace moulin::server::postgres {

/// Whole rows of a COPY FROM, as cells.
struct CutRows {
  /// What the cells point into.
  std::unique_ptr<std::string> bytes;
  std::vector<std::unique_ptr<duckdb::DataChunk>> batches;
  /// That of the first row. Each row counts as one line, and so does a header.
  int64_t first_line = 1;
};

/// Cuts the data of a COPY FROM into cells, exactly as its options say: nothing is guessed, as it is of a file in a
/// volume. Throws InputError with the line. For one thread.
class RowCutter {
 public:
  RowCutter(CopyFormat format, std::vector<std::string> columns, size_t most_row_bytes);

  /// Data in pieces of any size. True if enough has gathered for Cut.
  bool Add(std::string_view data);
  /// The rows that are whole. At the end of the data, all have to be.
  CutRows Cut(bool at_end);

 private:
  // These take one row, or the header or the end's marker, off the front. False if it has not all come yet.
  bool TakeLine(std::span<char>& rest, bool at_end);
  bool TakeTuple(std::span<char>& rest);

  /// Where the first line's end starts, or else the size.
  size_t FindLineEnd(std::string_view text) const;
  /// Takes a cell and its delimiter off a line, and unescapes it in place. False if it is the line's last.
  bool TakeCsvCell(std::span<char>& line, size_t column, std::optional<std::string_view>& cell) const;
  bool TakeTextCell(std::span<char>& line, std::optional<std::string_view>& cell) const;
  void TakeCells(std::span<char> line);
  /// Takes a line that has no quote or escape, and as many cells as it should. False, with nothing taken, for any
  /// other.
  bool TakePlainCells(std::string_view line);
  void CheckHeader(std::span<char> line) const;
  void BeginRow();
  void SetCell(size_t column, std::optional<std::string_view> cell);
  void EndRow();
  [[noreturn]] void Fail(std::string_view problem) const;

  CopyFormat format_;
  std::vector<std::string> columns_;
  std::vector<bool> never_null_;
  std::vector<bool> null_if_quoted_;
  size_t most_row_bytes_;
  std::string pending_;
  size_t enough_;
  CutRows rows_;
  /// Of each column, in the last batch.
  std::vector<duckdb::string_t*> cells_;
  size_t batch_rows_ = 0;
  /// Where the cells of a plain line end.
  std::vector<uint32_t> ends_;
  /// The one that is being taken.
  int64_t line_ = 1;
  /// As the first line has it.
  std::string line_end_;
  bool has_begun_ = false;
  bool has_ended_ = false;
};

}  // namespace moulin::server::postgres
