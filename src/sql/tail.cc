#include "sql/tail.h"

#include <duckdb.hpp>

#include "common/error.h"
#include "connector/fed_streams.h"
#include "stream/debezium.h"
#include "table/model/change_columns.h"

namespace moulin::sql {

Tail::Tail(const table::Lake& lake, Session& session, TailOptions options, Terminal& output)
    : lake_(lake.As(session.Rights().role)),
      session_(session),
      options_(std::move(options)),
      name_(session.ParseName(options_.stream)),
      output_(output),
      printer_(NewPrinter(options_.format, output, options_.follow)) {
  if (!options_.peek) session.Rights().CheckWrite("tail without --peek");
}

void Tail::Print() {
  printed_.reset();
  auto transaction = std::make_unique<table::Transaction>(lake_);
  stream::Stream stream = stream::GetStream(*transaction, name_);
  const Grants grants(*transaction, session_.Rights().role);
  grants.NeedToRead(stream.record);
  if (!options_.peek) grants.Need(Privilege::kOperate, stream.record);
  if (peeked_) stream.state.offsets = *peeked_;
  connector::CheckNotStale(*transaction, stream);
  if (!options_.peek) {
    connector::CheckFeedsNoPipe(*transaction, stream, "add --peek to look at it, or create another stream to consume");
  }
  const stream::StreamRead read = OpenStream(*transaction, stream);
  Print(*transaction, read);
  if (options_.peek) {
    peeked_ = read.range.from;
    peeked_->Advance(std::nullopt, read.range.through, lake_.Now());
    return;
  }
  Consume(*transaction, read);
  printed_ = std::move(transaction);
}

void Tail::Acknowledge() {
  if (printed_) std::exchange(printed_, nullptr)->Commit();
}

void Tail::Print(table::Transaction& transaction, const stream::StreamRead& read) {
  const table::Definition& definition = read.range.table->definition;
  const columnar::Fields columns = table::WithChangeColumns(definition.columns);
  const bool debezium = options_.format == "debezium-json";
  stream::DebeziumEncoder encoder(transaction, read.range.table);
  bool begun = false;
  const auto begin = [&] {
    std::vector<std::string> names;
    for (const iceberg::Field& column : columns) names.push_back(column.name);
    if (!debezium && !std::exchange(begun, true)) printer_->Begin(names);
  };
  if (!options_.follow) begin();
  const columnar::RowPieces pieces =
      columnar::PiecesOf(PlanChanges(lake_, read.range, read.type, {columns}).parts, {columns});
  for (size_t piece = 0; piece < pieces.count; ++piece) {
    pieces.read(piece, [&](duckdb::DataChunk& stored) {
      const auto batch = columnar::WithJsonTypes(stored, columns, definition.json);
      begin();
      return debezium ? output_.Write(encoder.Encode(*batch)) : printer_->Rows(session_.DuckDb(), *batch);
    });
  }
  output_.Write(encoder.Finish());
  if (begun) printer_->End();
  output_.Flush();
}

}  // namespace moulin::sql
