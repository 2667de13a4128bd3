#include "format/rows/text_blocks.h"

#include <algorithm>

#include "columnar/vectors.h"
#include "common/error.h"
#include "format/bytes/characters.h"
#include "format/bytes/limits.h"

namespace moulin::format {
namespace {

const Progress kNoProgress;

size_t BatchCapacity(size_t text_size, size_t columns) {
  // Fewer rows at a time keep a wide table's cells, and a small file's, in proportion.
  constexpr size_t kMostCells = 1 << 20;
  const size_t width = std::max<size_t>(columns, 1);
  return std::clamp<size_t>(std::min(kMostCells, text_size) / width, 16, columnar::kBatchRows);
}

}  // namespace

TextBlocks::TextBlocks(const Input& input)
    : line_end_(input.settings.line_end),
      source_(Decoding(OpenContent(input.object, input.settings.compression,
                                   input.settings.reports_progress ? input.options.on_progress : kNoProgress),
                       input.settings.encoding)) {}

std::string_view TextBlocks::Peek(size_t size) {
  if (size > text_.size() && text_.size() > kMaxRowBytes) {
    throw InputError(
        "line {}: the row is longer than the limit of {} MiB; look for a quote or bracket that is not closed", line_,
        kMaxRowBytes >> 20);
  }
  while (!ended_ && text_.size() < std::min(size, kMaxRowBytes + 1)) ended_ = !source_->AppendTo(text_);
  return text_;
}

void TextBlocks::Skip(size_t size) {
  line_ += CountLines(std::string_view(text_).substr(0, size), line_end_);
  text_.erase(0, size);
}

std::shared_ptr<const TextBlock> TextBlocks::Next(const Cut& cut) {
  // Doubling keeps the time spent on looking again for the end of a long row in proportion to its length.
  size_t size = 0;
  for (size_t wanted = kBlockBytes; size == 0; wanted = 2 * text_.size()) {
    const std::string_view text = Peek(wanted);
    size = cut(text, ended_);
    if (size == 0 && ended_) return nullptr;
  }
  auto block = std::make_shared<TextBlock>(std::move(text_), line_);
  text_.clear();
  if (!ended_) text_.reserve(block->padded.size() - size + kBlockBytes + kPadding);
  text_.append(block->padded, size);
  block->padded.replace(size, std::string::npos, kPadding, ' ');
  line_ += CountLines(block->Text(), line_end_);
  return block;
}

CellGrid::CellGrid(const TextBlock& block, std::string_view line_end, size_t columns)
    : line_end_(line_end),
      columns_(columns),
      capacity_(BatchCapacity(block.Text().size(), columns)),
      stride_(capacity_ + 4),  // At a power of two, the cells of a row would compete for one set of the cache.
      cells_(columns * stride_),
      counted_to_(block.Text().data()),
      line_(block.first_line) {}

size_t CellGrid::AddRow(std::string_view raw) {
  raw_.push_back(raw);
  return Rows() - 1;
}

void CellGrid::Locate(size_t row, BadRow& bad) {
  line_ += CountLines({counted_to_, raw_[row].data()}, line_end_);
  counted_to_ = raw_[row].data();
  bad.line = line_;
  bad.raw = Printable(raw_[row], kMaxRawBytes);
  if (bad.raw != raw_[row]) bad.form = RawForm::kUnfit;
}

void CellGrid::Clear() {
  for (size_t column = 0; column < columns_; ++column) std::fill_n(&At(0, column), Rows(), Cell());
  raw_.clear();
  arena.Clear();
}

}  // namespace moulin::format
