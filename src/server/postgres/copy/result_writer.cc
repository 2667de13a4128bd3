#include "server/postgres/copy/result_writer.h"

#include "columnar/vectors.h"
#include "server/postgres/values/cells.h"
#include "server/postgres/wire/responses.h"

namespace moulin::server::postgres {
namespace {

constexpr std::string_view kControls = "\b\f\n\r\t\v";

}  // namespace

ResultWriter::ResultWriter(std::vector<SentColumn> columns, std::optional<CopyFormat> copy)
    : columns_(std::move(columns)), copy_(std::move(copy)) {
  if (!copy_) return;
  if (copy_->kind == CopyFormat::Kind::kBinary) signature_ = std::string(kCopySignature) + std::string(8, '\0');
  std::vector<std::string> names;
  std::ranges::transform(columns_, std::back_inserter(names), &SentColumn::name);
  quoted_ = copy_->force_quote.Among(names);
  const std::string special =
      copy_->kind == CopyFormat::Kind::kCsv ? std::string{'\n', '\r', copy_->quote} : "\\" + std::string(kControls);
  for (const unsigned char c : special + copy_->delimiter) is_special_.at(c) = true;
}

void ResultWriter::Begin(std::string& out) const {
  const auto count = static_cast<int16_t>(columns_.size());
  if (!copy_) {
    if (columns_.empty()) return Respond(out, Response::kNoData);
    Outgoing message(out, Response::kRowDescription);
    message.Add(count);
    for (const auto& [name, type, format] : columns_) {
      // Zeros stand for its table and its place there.
      message.Text(name)
          .Add<int32_t>(0)
          .Add<int16_t>(0)
          .Add(type.oid)
          .Add(type.size)
          .Add(type.modifier)
          .Add(static_cast<int16_t>(format));
    }
    return;
  }
  {
    Outgoing message(out, Response::kCopyOut);
    message.Add(copy_->CellFormat()).Add(count);
    for (const SentColumn& column : columns_) message.Add(static_cast<int16_t>(column.format));
  }
  if (copy_->header == CopyFormat::Header::kNone) return;
  const Outgoing message(out, Response::kCopyData);
  for (const SentColumn& column : columns_) {
    PutCell(out, column.name, false);
    out += &column == &columns_.back() ? '\n' : copy_->delimiter;
  }
}

void ResultWriter::PutSized(std::string& out, std::vector<duckdb::Vector>& cells, size_t count) const {
  // The type, the length and the number of cells.
  constexpr size_t kHead = 7;
  std::vector<size_t> places(count, kHead + (4 * cells.size()));
  for (duckdb::Vector& column : cells) {
    columnar::ForEachStored<duckdb::string_t>(column, count,
                                              [&](size_t row, const auto& cell) { places[row] += cell.GetSize(); });
  }
  size_t end = out.size();
  out.resize(std::accumulate(places.begin(), places.end(), end));
  for (size_t& place : places) {
    if (place > INT32_MAX) throw InputError(sql_state::kTooLarge, "a row has more than 2 GB");
    out[end] = static_cast<char>(copy_ ? Response::kCopyData : Response::kDataRow);
    PutAt(&out[end + 1], static_cast<int32_t>(place - 1));
    PutAt(&out[end + 5], static_cast<int16_t>(cells.size()));
    end += std::exchange(place, end + kHead);
  }
  for (duckdb::Vector& column : cells) {
    const auto* data = columnar::FlatData<duckdb::string_t>(column);
    const duckdb::ValidityMask& validity = duckdb::FlatVector::Validity(column);
    for (size_t row = 0; row < count; ++row) {
      const bool is_valid = validity.RowIsValid(row);
      const size_t size = is_valid ? data[row].GetSize() : 0;
      PutAt(&out[places[row]], is_valid ? static_cast<int32_t>(size) : -1);
      if (is_valid) std::memcpy(&out[places[row] + 4], data[row].GetData(), size);
      places[row] += 4 + size;
    }
  }
}

void ResultWriter::PutCell(std::string& out, std::string_view text, bool forces_quote) const {
  const bool is_csv = copy_->kind == CopyFormat::Kind::kCsv;
  const auto is_special = [&](unsigned char c) { return is_special_.at(c); };
  const bool reads_as_end = columns_.size() == 1 && text == "\\.";
  if (std::ranges::none_of(text, is_special) && !(is_csv && (forces_quote || text == copy_->null || reads_as_end))) {
    out += text;
    return;
  }
  if (is_csv) out += copy_->quote;
  for (const char c : text) {
    if (is_csv && (c == copy_->quote || c == copy_->escape)) out += copy_->escape;
    if (!is_csv && is_special(c)) out += '\\';
    const size_t control = is_csv ? std::string_view::npos : kControls.find(c);
    out += control == std::string_view::npos ? c : "bfnrtv"[control];
  }
  if (is_csv) out += copy_->quote;
}

void ResultWriter::Rows(std::string& out, duckdb::ClientContext& context, duckdb::DataChunk& batch) {
  std::vector<duckdb::Vector> cells;
  cells.reserve(columns_.size());
  for (size_t i = 0; i < columns_.size(); ++i) {
    cells.push_back(Encode(context, batch.data[i], batch.size(), columns_[i].type, columns_[i].format));
    cells.back().Flatten(batch.size());
  }
  if (!copy_ || copy_->kind == CopyFormat::Kind::kBinary) {
    const size_t first = out.size();
    PutSized(out, cells, batch.size());
    if (signature_.empty() || batch.size() == 0) return;
    const auto size = ByteReader(std::string_view(out).substr(first + 1), {}).Take<uint32_t>();
    PutAt(&out[first + 1], static_cast<uint32_t>(size + signature_.size()));
    out.insert(first + 5, std::exchange(signature_, {}));
    return;
  }
  for (size_t row = 0; row < batch.size(); ++row) {
    const Outgoing message(out, Response::kCopyData);
    for (size_t i = 0; i < cells.size(); ++i) {
      if (duckdb::FlatVector::IsNull(cells[i], row)) {
        out += copy_->null;
      } else {
        PutCell(out, columnar::View(columnar::FlatData<duckdb::string_t>(cells[i])[row]), quoted_[i]);
      }
      out += i + 1 < cells.size() ? copy_->delimiter : '\n';
    }
  }
}

void ResultWriter::End(std::string& out) {
  if (!copy_) return;
  if (copy_->kind == CopyFormat::Kind::kBinary) Outgoing(out, Response::kCopyData).Bytes(signature_).Add<int16_t>(-1);
  Respond(out, Response::kCopyDone);
}

}  // namespace moulin::server::postgres
