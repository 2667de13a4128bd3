#include "server/postgres/copy/row_cutter.h"

#include <charconv>

#include "columnar/vectors.h"
#include "common/text/text.h"
#include "server/postgres/wire/bytes.h"

namespace moulin::server::postgres {
namespace {

constexpr size_t kBlockBytes = 2 << 20;

std::string_view AsText(std::span<const char> bytes) { return {bytes.data(), bytes.size()}; }

/// Takes what follows a backslash off the front, and returns the byte that it stands for.
char TakeEscape(std::string_view& text) {
  const bool is_hex = text.starts_with('x');
  const std::string_view digits = text.substr(is_hex ? 1 : 0, is_hex ? 2 : 3);
  unsigned value = 0;
  if (const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, is_hex ? 16 : 8);
      error == std::errc()) {
    text.remove_prefix(end - text.data());
    return static_cast<char>(value);
  }
  const char c = text.front();
  text.remove_prefix(1);
  const size_t control = std::string_view("bfnrtv").find(c);
  return control == std::string_view::npos ? c : "\b\f\n\r\t\v"[control];
}

}  // namespace

RowCutter::RowCutter(CopyFormat format, std::vector<std::string> columns, size_t most_row_bytes)
    : format_(std::move(format)),
      columns_(std::move(columns)),
      never_null_(format_.force_not_null.Among(columns_)),
      null_if_quoted_(format_.force_null.Among(columns_)),
      most_row_bytes_(most_row_bytes),
      enough_(kBlockBytes) {}

void RowCutter::Fail(std::string_view problem) const {
  throw InputError(sql_state::kBadCopyData, "COPY, line {}: {}", line_, problem);
}

bool RowCutter::Add(std::string_view data) {
  pending_ += data;
  return pending_.size() >= enough_;
}

CutRows RowCutter::Cut(bool at_end) {
  rows_ = {.bytes = std::make_unique<std::string>(std::move(pending_)), .first_line = line_};
  std::span<char> rest(*rows_.bytes);
  const bool is_binary = format_.kind == CopyFormat::Kind::kBinary;
  while (!rest.empty()) {
    if (has_ended_) Fail("there is more after the marker that ends the data");
    if (!(is_binary ? TakeTuple(rest) : TakeLine(rest, at_end))) break;
  }
  if (at_end && !rest.empty()) Fail("the data ends inside this row");
  if (rest.size() > most_row_bytes_) {
    throw InputError(sql_state::kTooLarge,
                     "COPY, line {}: the row has over {} bytes (--max-message-size); is a quote not closed?", line_,
                     most_row_bytes_);
  }
  // A long row is then searched for its end only a few times.
  enough_ = std::max(kBlockBytes, std::min(2 * rest.size(), most_row_bytes_ + 1));
  pending_ = AsText(rest);
  if (!at_end) pending_.reserve(enough_ + (enough_ / 4));
  return std::move(rows_);
}

size_t RowCutter::FindLineEnd(std::string_view text) const {
  const bool is_csv = format_.kind == CopyFormat::Kind::kCsv;
  const char opens = is_csv ? format_.quote : '\\';
  // Most lines have nothing that could hide their end.
  if (const size_t end = line_end_.empty() ? std::string_view::npos : text.find(line_end_.front());
      end != std::string_view::npos) {
    const std::string_view line = text.substr(0, end);
    if (line.find(opens) == std::string_view::npos &&
        line.find(line_end_ == "\n" ? '\r' : '\n') == std::string_view::npos)
      return end;
  }
  bool is_quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool escapes = is_csv ? is_quoted && c == format_.escape && c != format_.quote && at + 1 < text.size() &&
                                      (text[at + 1] == format_.quote || text[at + 1] == c)
                                : c == opens;
    if (escapes) {
      ++at;
    } else if (c == opens) {
      is_quoted = !is_quoted;
    } else if (!is_quoted && (c == '\n' || c == '\r')) {
      return at;
    }
  }
  return text.size();
}

bool RowCutter::TakeLine(std::span<char>& rest, bool at_end) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (!std::exchange(has_begun_, true) && AsText(rest).starts_with(kByteOrderMark)) {
    rest = rest.subspan(kByteOrderMark.size());
    return true;
  }
  const std::string_view text = AsText(rest);
  const size_t end = FindLineEnd(text);
  // A carriage return at the very end may be half of a line's end.
  if (end + 1 >= text.size() && !at_end) return false;
  const std::string_view ending = text.substr(end, text.substr(end).starts_with("\r\n") ? 2 : 1);
  if (line_end_.empty()) line_end_ = ending;
  if (!ending.empty() && ending != line_end_)
    Fail("it ends otherwise than the first; quote or escape a line's end in a value");
  const std::span<char> line = rest.first(end);
  rest = rest.subspan(end + ending.size());
  if (AsText(line) == "\\.") {
    has_ended_ = true;
  } else if (line_ == 1 && format_.header != CopyFormat::Header::kNone) {
    if (format_.header == CopyFormat::Header::kMatch) CheckHeader(line);
    rows_.first_line = ++line_;
  } else {
    TakeCells(line);
  }
  return true;
}

bool RowCutter::TakeCsvCell(std::span<char>& line, size_t column, std::optional<std::string_view>& cell) const {
  size_t at = 0;
  while (at < line.size() && line[at] != format_.delimiter && line[at] != format_.quote) ++at;
  size_t size = at;
  const bool has_quotes = at < line.size() && line[at] == format_.quote;
  bool is_quoted = false;
  for (; at < line.size() && (is_quoted || line[at] != format_.delimiter); ++at) {
    const bool escapes = is_quoted && line[at] == format_.escape && at + 1 < line.size() &&
                         (line[at + 1] == format_.quote || line[at + 1] == format_.escape);
    if (!escapes && line[at] == format_.quote) {
      is_quoted = !is_quoted;
    } else {
      line[size++] = line[escapes ? ++at : at];
    }
  }
  if (is_quoted) Fail("a quote is not closed");
  cell = AsText(line.first(size));
  if (*cell == format_.null && (has_quotes ? null_if_quoted_[column] : !never_null_[column])) cell.reset();
  const bool has_more = at < line.size();
  line = line.subspan(has_more ? at + 1 : at);
  return has_more;
}

bool RowCutter::TakeTextCell(std::span<char>& line, std::optional<std::string_view>& cell) const {
  size_t end = 0;
  bool has_escapes = false;
  for (; end < line.size() && line[end] != format_.delimiter; ++end) {
    if (line[end] != '\\') continue;
    has_escapes = true;
    if (++end == line.size()) Fail("it ends in a backslash");
  }
  cell = AsText(line.first(end));
  if (*cell == format_.null) {
    cell.reset();
  } else if (has_escapes) {
    size_t size = 0;
    for (std::string_view text = *cell; !text.empty();) {
      const char c = text.front();
      text.remove_prefix(1);
      line[size++] = c == '\\' ? TakeEscape(text) : c;
    }
    cell = AsText(line.first(size));
  }
  const bool has_more = end < line.size();
  line = line.subspan(has_more ? end + 1 : end);
  return has_more;
}

bool RowCutter::TakePlainCells(std::string_view line) {
  const char opens = format_.kind == CopyFormat::Kind::kCsv ? format_.quote : '\\';
  if (line.find(opens) != std::string_view::npos) return false;
  if (ends_.size() <= line.size()) ends_.resize(line.size() + 1);
  // Without a branch, since where a cell ends cannot be predicted.
  uint32_t* end = ends_.data();
  const char delimiter = format_.delimiter;
  for (uint32_t at = 0; at < line.size(); ++at) {
    *end = at;
    end += line[at] == delimiter ? 1 : 0;
  }
  *end++ = static_cast<uint32_t>(line.size());
  if (end - ends_.data() != std::ssize(columns_)) return false;
  for (size_t column = 0, start = 0; column < columns_.size(); start = ends_[column++] + 1) {
    const std::string_view cell = line.substr(start, ends_[column] - start);
    SetCell(column, cell == format_.null && !never_null_[column] ? std::nullopt : std::optional(cell));
  }
  return true;
}

void RowCutter::TakeCells(std::span<char> line) {
  constexpr size_t kLongestPlainLine = 1 << 16;
  BeginRow();
  if (line.size() <= kLongestPlainLine && TakePlainCells(AsText(line))) return EndRow();
  bool has_more = true;
  for (size_t column = 0; column < columns_.size(); ++column) {
    if (!has_more) Fail(Formatted("it has no value for column '{}'", columns_[column]));
    std::optional<std::string_view> cell;
    has_more = format_.kind == CopyFormat::Kind::kCsv ? TakeCsvCell(line, column, cell) : TakeTextCell(line, cell);
    SetCell(column, cell);
  }
  if (has_more) Fail(Formatted("it has more than {}", Counted(std::ssize(columns_), "value")));
  EndRow();
}

void RowCutter::CheckHeader(std::span<char> line) const {
  bool has_more = true;
  for (size_t column = 0; column < columns_.size(); ++column) {
    std::optional<std::string_view> cell;
    if (has_more)
      has_more = format_.kind == CopyFormat::Kind::kCsv ? TakeCsvCell(line, column, cell) : TakeTextCell(line, cell);
    if (!EqualsIgnoreCase(cell.value_or(""), columns_[column]))
      Fail(Formatted("the header does not name column '{}' in its place", columns_[column]));
  }
  if (has_more) Fail("the header names more columns than the COPY");
}

bool RowCutter::TakeTuple(std::span<char>& rest) {
  ByteReader reader(AsText(rest), sql_state::kBadCopyData);
  if (!has_begun_) {
    if (reader.Left() < kCopySignature.size() + 8) return false;
    if (reader.Bytes(kCopySignature.size()) != kCopySignature || reader.Take<uint32_t>() >> 16 != 0)
      Fail("this is not the start of a binary COPY");
    const auto extension = reader.Take<uint32_t>();
    if (reader.Left() < extension) return false;
    rest = rest.last(reader.Left() - extension);
    return has_begun_ = true;
  }
  if (reader.Left() < 2) return false;
  const auto count = reader.Take<int16_t>();
  has_ended_ = count == -1;
  if (!has_ended_ && count != std::ssize(columns_)) Fail(Formatted("it has {} values, not {}", count, columns_.size()));
  if (!has_ended_) BeginRow();
  for (int column = 0; column < count; ++column) {
    if (reader.Left() < 4) return false;
    const auto size = reader.Take<int32_t>();
    if (size < -1) Fail("a value has a length that cannot be");
    if (std::cmp_less(reader.Left(), size)) return false;
    SetCell(column, size == -1 ? std::nullopt : std::optional(reader.Bytes(size)));
  }
  if (!has_ended_) EndRow();
  rest = rest.last(reader.Left());
  return true;
}

void RowCutter::BeginRow() {
  if (!rows_.batches.empty() && batch_rows_ < columnar::kBatchRows) return;
  duckdb::DataChunk& batch = *rows_.batches.emplace_back(std::make_unique<duckdb::DataChunk>());
  batch.Initialize(duckdb::Allocator::DefaultAllocator(),
                   duckdb::vector<duckdb::LogicalType>(columns_.size(), duckdb::LogicalType::BLOB));
  cells_.clear();
  for (duckdb::Vector& column : batch.data) cells_.push_back(columnar::FlatData<duckdb::string_t>(column));
  batch_rows_ = 0;
}

void RowCutter::SetCell(size_t column, std::optional<std::string_view> cell) {
  if (cell) {
    // In place, as a copy would have to wait for the bytes that were just written.
    std::construct_at(cells_[column] + batch_rows_, cell->data(), static_cast<uint32_t>(cell->size()));
  } else {
    duckdb::FlatVector::SetNull(rows_.batches.back()->data[column], batch_rows_, true);
  }
}

void RowCutter::EndRow() {
  rows_.batches.back()->SetCardinality(++batch_rows_);
  ++line_;
}

}  // namespace moulin::server::postgres
