#include "server/postgres/reply.h"

#include "server/postgres/wire/responses.h"

namespace moulin::server::postgres {
namespace {

std::vector<SentColumn> InFormats(std::vector<SentColumn> columns, const WireFormats& formats) {
  if (!columns.empty()) formats.CheckFor(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) columns[i].format = formats.At(i);
  return columns;
}

}  // namespace

void RespondWithColumns(std::string& out, std::vector<SentColumn> columns, const WireFormats& formats) {
  ResultWriter(InFormats(std::move(columns), formats), std::nullopt).Begin(out);
}

void Reply::Expect(duckdb::ClientContext& /*context*/, const std::vector<duckdb::LogicalType>& types, bool only_reads) {
  heading_.types = types;
  only_reads_ = only_reads;
}

void Reply::Begin(const std::vector<std::string>& names) {
  heading_.names = names;
  columns_ = ColumnsOf(heading_);
  if (wishes_.copy) wishes_.formats = {{wishes_.copy->CellFormat()}};
  if (const ToldColumns* told = wishes_.describes || wishes_.copy ? nullptr : wishes_.told) {
    // Some statements have rows that cannot be foreseen, and the client would not take them.
    if (told->columns.empty()) return;
    const auto oid_of = [](const SentColumn& column) { return column.type.oid; };
    const bool differs = !std::ranges::equal(columns_, told->columns, {}, oid_of, oid_of);
    // A statement that has had its effect must not be run again.
    if (differs && !only_reads_ && columns_.size() != told->columns.size())
      throw InputError(sql_state::kNotSupported,
                       "the statement has run, but its columns have changed; prepare it again");
    if (differs && only_reads_ && (told->are_sure || columns_.size() != told->columns.size())) throw StalePlanError();
    columns_ = told->columns;
  }
  writer_.emplace(InFormats(columns_, wishes_.formats), wishes_.copy);
  if (wishes_.copy) DescribeNothing();
  if (std::exchange(wishes_.describes, false) || wishes_.copy) writer_->Begin(socket_.Output());
}

void Reply::Rows(duckdb::ClientContext& context, duckdb::DataChunk& batch) {
  if (!writer_ || has_more_) return;
  has_more_ = std::cmp_greater(batch.size(), wishes_.most_rows - sent_);
  duckdb::DataChunk rows;
  rows.InitializeEmpty(batch.GetTypes());
  rows.Reference(batch);
  if (has_more_) rows.SetCardinality(wishes_.most_rows - sent_);
  const size_t whole = socket_.Output().size();
  try {
    if (rows.size() > 0) writer_->Rows(socket_.Output(), context, rows);
  } catch (...) {
    socket_.Output().resize(whole);
    throw;
  }
  sent_ += static_cast<int64_t>(rows.size());
  socket_.FlushIfFull();
  if (Abandoned()) throw CancelledError("the client wants no more rows");
}

void Reply::Note(const std::string& text) { RespondWithNotice(socket_.Output(), text); }

void Reply::DescribeNothing() {
  if (std::exchange(wishes_.describes, false) && !wishes_.is_simple) Respond(socket_.Output(), Response::kNoData);
}

void Reply::Complete(const std::string& tag, bool has_more) {
  std::string& out = socket_.Output();
  DescribeNothing();
  if (has_more || Abandoned()) return Respond(out, Response::kSuspended);
  if (writer_) writer_->End(out);
  constexpr std::array kCounted = {"SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "COPY", "FETCH", "MOVE"};
  // As in PostgreSQL, a table that is made of a query counts as that query.
  const std::string word = std::ranges::count(kCounted, tag) > 0 ? tag : written_ || writer_ ? "SELECT" : "";
  const bool is_plain = word.empty() || tag == "SHOW" || tag == "EXPLAIN";
  Outgoing(out, Response::kCommandComplete)
      .Text(is_plain ? tag : Formatted("{}{} {}", word, word == "INSERT" ? " 0" : "", written_.value_or(sent_)));
}

}  // namespace moulin::server::postgres
