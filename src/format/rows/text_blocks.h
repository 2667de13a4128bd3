#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/rows/format.h"

namespace moulin::format {

/// Whole rows of a text file.
struct TextBlock {
  std::string_view Text() const { return {padded.data(), padded.size() - kPadding}; }

  std::string padded;
  int64_t first_line = 1;
};

/// Reads a text file as UTF-8, and cuts it into blocks that can be parsed apart. For one thread at a time.
class TextBlocks {
 public:
  /// Returns how much of `text`, which starts where a row may, is whole rows. Zero asks for more text, of which there
  /// is none if `is_last`.
  using Cut = std::function<size_t(std::string_view text, bool is_last)>;

  explicit TextBlocks(const Input& input);

  /// The text that has not been taken: at least `size` bytes, or all that is left. Valid until the next call.
  /// Throws InputError instead of growing far past the longest row.
  std::string_view Peek(size_t size);
  /// Whether Peek gave all that is left.
  bool Ended() const { return ended_; }
  /// The line on which the text that has not been taken starts.
  int64_t Line() const { return line_; }
  /// Passes over text that Peek gave.
  void Skip(size_t size);

  /// Null at the end. Throws InputError for a row that is too long.
  std::shared_ptr<const TextBlock> Next(const Cut& cut);

 private:
  const std::string& line_end_;
  std::unique_ptr<ByteSource> source_;
  std::string text_;
  int64_t line_ = 1;
  bool ended_ = false;
};

/// The cells of one batch of a block's rows, by column. For one thread.
class CellGrid {
 public:
  CellGrid(const TextBlock& block, std::string_view line_end, size_t columns);

  size_t Rows() const { return raw_.size(); }
  /// Whether there is no room for so many more rows.
  bool Full(size_t more = 1) const { return Rows() + more > capacity_; }
  /// Adds a row, of NULLs, which the block spells as `raw`. Returns its number.
  size_t AddRow(std::string_view raw);
  Cell& At(size_t row, size_t column) { return cells_[(column * stride_) + row]; }
  std::span<const Cell> Column(size_t column) const { return std::span(cells_).subspan(column * stride_, Rows()); }

  /// Gives `bad` the line and text of a row. Rows are located in the file's order.
  void Locate(size_t row, BadRow& bad);

  /// Starts the next batch.
  void Clear();

  /// For the text of this batch's cells.
  Arena arena;

 private:
  std::string_view line_end_;
  size_t columns_;
  size_t capacity_;
  size_t stride_;
  std::vector<Cell> cells_;
  std::vector<std::string_view> raw_;
  const char* counted_to_;
  int64_t line_;
};

}  // namespace moulin::format
